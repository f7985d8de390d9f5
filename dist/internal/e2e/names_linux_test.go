package e2e

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// listenForQueries opens a name server's port inside a host.
func (n network) listenForQueries(host int, ip string) net.PacketConn {
	var conn net.PacketConn
	var err error
	n.inside(host, func() { conn, err = net.ListenPacket("udp", ip+":53") })
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// answerQueries knows only ps.test, which is the first host. It counts the queries.
func answerQueries(conn net.PacketConn, queries *atomic.Int64) {
	packet := make([]byte, 1500)
	for {
		size, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		queries.Add(1)
		var m dnsmessage.Message
		must(m.Unpack(packet[:size]))
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		switch question := m.Questions[0]; {
		case question.Name.String() != "ps.test.":
			m.RCode = dnsmessage.RCodeNameError
		case question.Type == dnsmessage.TypeA:
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: [4]byte{192, 0, 2, 1}},
			}}
		}
		reply, err := m.Pack()
		must(err)
		_, _ = conn.WriteTo(reply, from)
	}
}

// onWithResolver is on, with other contents for resolv.conf. The mount is private
// to the process, as ip makes a namespace for mounts too.
func (n network) onWithResolver(host int, resolvConf string, args ...string) *process {
	path := scratch(n.t, "resolv.conf")
	require.NoError(n.t, os.WriteFile(path, []byte(resolvConf), 0o666))
	script := "mount --bind " + path + " /etc/resolv.conf && exec " + program + " " + strings.Join(args, " ")
	return startCommand(n.t, exec.Command("ip", "netns", "exec", n.space(host), "sh", "-c", script))
}

func TestLongANodeJoinsThoughTheFirstNameServerIsSilent(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, "silent", 2)
	n.listenForQueries(1, "127.0.0.2")
	go answerQueries(n.listenForQueries(1, "127.0.0.3"), new(atomic.Int64))
	ps := n.on(0, "--job ps --ps-hosts ps.test:2222")
	n.onWithResolver(1, "nameserver 127.0.0.2\nnameserver 127.0.0.3\n", small(), "--job worker --steps 5 --timeout 40s --ps-hosts ps.test:2222").exits(0)
	ps.exits(0)
}

func TestLongAnAbsentNameIsAskedForLessAndLessOften(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, "absent", 1)
	var queries atomic.Int64
	go answerQueries(n.listenForQueries(0, "127.0.0.2"), &queries)
	n.onWithResolver(0, "nameserver 127.0.0.2\n", small(), "--job worker --ps-hosts absent.test:2222").says("no such host")
	time.Sleep(6 * time.Second)
	before := queries.Load()
	time.Sleep(4 * time.Second)
	require.LessOrEqual(t, queries.Load()-before, int64(12), "a few attempts at most")
}

func TestLongAnIPv6AddressMayHaveAZone(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, "zone", 2)
	for host := range 2 {
		n.ip("-n %s address add fe80::%d/64 dev cable nodad", n.space(host), host+1)
	}
	const hosts = "--ps-hosts [fe80::1%cable]:2222"
	ps := n.on(0, hosts, "--job ps").says("listening")
	n.on(1, "status", hosts).exits(0)
	n.on(1, hosts, small(), "--job worker --steps 5 --timeout 20s").exits(0)
	ps.exits(0)
}
