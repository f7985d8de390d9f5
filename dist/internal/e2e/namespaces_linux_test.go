package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A network is namespaces, in which host i is 192.0.2.i+1.
type network struct {
	t    *testing.T
	name string
}

// newNetwork joins the hosts by cables to a bridge in the first.
func newNetwork(t *testing.T, name string, hosts int) network {
	needsLong(t)
	if os.Geteuid() != 0 {
		t.Skip("needs root, ip and nft")
	}
	n := network{t, name}
	for host := range hosts {
		n.ip("netns add %s", n.space(host))
		t.Cleanup(func() { n.ip("netns delete %s", n.space(host)) })
		if host == 0 {
			n.ip("-n %s link add cable type bridge", n.space(0))
		} else {
			n.ip("link add cable netns %s type veth peer name port%d netns %s", n.space(host), host, n.space(0))
			n.ip("-n %s link set port%d master cable up", n.space(0), host)
		}
		n.ip("-n %s address add 192.0.2.%d/24 dev cable", n.space(host), host+1)
		n.ip("-n %s link set cable up", n.space(host))
		n.ip("-n %s link set lo up", n.space(host))
	}
	return n
}

func (n network) space(host int) string {
	return fmt.Sprintf("trainer-%d-%s-%d", os.Getpid(), n.name, host)
}

func (n network) ip(format string, args ...any) string {
	output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
	require.NoError(n.t, err, "%s", output)
	return string(output)
}

func (n network) on(host int, args ...string) *process {
	words := strings.Fields(strings.Join(args, " "))
	return startCommand(n.t, exec.Command("ip", append([]string{"netns", "exec", n.space(host), program}, words...)...))
}

// inside runs work in a host's namespace, and then brings the thread back. The thread must not
// be left to end, because the kernel would then kill every process that it has started for any test.
func (n network) inside(host int, work func()) {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	require.NoError(n.t, err)
	defer func() { _ = home.Close() }()
	space, err := os.Open("/run/netns/" + n.space(host))
	require.NoError(n.t, err)
	defer func() { _ = space.Close() }()

	require.NoError(n.t, unix.Setns(int(space.Fd()), unix.CLONE_NEWNET))
	work()
	require.NoError(n.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
}

func TestLongListeningInsideAHostKillsNoProcess(t *testing.T) {
	n := newNetwork(t, "threads", 1)
	sleeper := startCommand(t, exec.Command("sleep", "60"))
	// The listeners take turns on the threads, of which one started the process.
	for range 50 {
		n.listen(0, "192.0.2.1:0")
	}
	require.Never(t, func() bool { return !sleeper.running() }, 200*time.Millisecond, 10*time.Millisecond)
}

// hosts makes a network of two. It returns a function that runs a command in one,
// and another that starts or stops dropping packets.
func hosts(t *testing.T, name string) (on func(host int, args ...string) *process, partition func(bool)) {
	n := newNetwork(t, name, 2)
	for host := range 2 {
		n.ip("netns exec %s nft add table inet wall", n.space(host))
		n.ip("netns exec %s nft add chain inet wall in { type filter hook input priority 0 ; }", n.space(host))
	}
	return n.on, func(drop bool) {
		for host := range 2 {
			if drop {
				n.ip("netns exec %s nft add rule inet wall in iifname cable drop", n.space(host))
			} else {
				n.ip("netns exec %s nft flush chain inet wall in", n.space(host))
			}
		}
	}
}

func TestLongAPartitionHeals(t *testing.T) {
	// Through a short one the connections live on. A long one outlasts the keepalives.
	for _, length := range []time.Duration{3 * time.Second, 25 * time.Second} {
		t.Run(length.String(), func(t *testing.T) {
			t.Parallel()
			on, partition := hosts(t, length.String())
			job, saved := small()+" --sync --replicas 2 --steps 6000 --ps-hosts 192.0.2.1:2222,192.0.2.2:2222", scratch(t, "weights")
			chief, worker := on(0, job, "--job worker --save", saved), on(1, job, "--job worker --index 1")
			nodes := []*process{chief, worker, on(0, job, "--job ps"), on(1, job, "--job ps --index 1")}
			worker.reaches(100)
			partition(true)
			time.Sleep(length)
			chief.says("waiting for ps 1 at 192.0.2.2:2222 (connected, but silent")
			require.Less(t, chief.step(), 6000)
			partition(false)
			for _, p := range nodes {
				p.exits(0)
			}
			requireSameFile(t, alone(t, small(), "--replicas 2 --steps 6000"), saved)
		})
	}
}

func TestLongAPartitionThatLastsEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	on, partition := hosts(t, "lasting")
	job := small() + " --steps 100000000 --timeout 3s --stop-grace 1s --ps-hosts 192.0.2.1:2222"
	ps, worker := on(0, job, "--job ps"), on(1, job, "--job worker").reaches(100)
	partition(true)
	worker.fails(1, "gave up after 3s on ps 0 at 192.0.2.1:2222")
	ps.fails(1, "gave up after 3s without the chief")
}

func TestLongAPSListedByNameBindsEveryInterfaceAndWarnsOnce(t *testing.T) {
	on, _ := hosts(t, "name")
	ps := on(0, "--job ps --ps-hosts ps0.invalid:2222")
	on(1, small(), "--job worker --steps 5 --ps-hosts 192.0.2.1:2222").exits(0)
	require.Equal(t, 1, strings.Count(ps.exits(0).stderr.String(), "without TLS"))
}
