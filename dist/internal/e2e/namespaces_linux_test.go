package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// hosts makes two network namespaces joined by a cable. It returns a function
// that runs a command in one, and another that starts or stops dropping packets.
func hosts(t *testing.T, name string) (on func(host int, args ...string) *process, partition func(bool)) {
	needsLong(t)
	if os.Geteuid() != 0 {
		t.Skip("needs root, ip and nft")
	}
	space := func(host int) string { return fmt.Sprintf("trainer-%d-%s-%d", os.Getpid(), name, host) }
	ip := func(format string, args ...any) {
		output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	for host := range 2 {
		ip("netns add %s", space(host))
		t.Cleanup(func() { ip("netns delete %s", space(host)) })
	}
	ip("link add cable netns %s type veth peer name cable netns %s", space(0), space(1))
	for host := range 2 {
		ip("-n %s address add 192.0.2.%d/24 dev cable", space(host), host+1)
		ip("-n %s link set cable up", space(host))
		ip("-n %s link set lo up", space(host))
		ip("netns exec %s nft add table inet wall", space(host))
		ip("netns exec %s nft add chain inet wall in { type filter hook input priority 0 ; }", space(host))
	}
	on = func(host int, args ...string) *process {
		words := strings.Fields(strings.Join(args, " "))
		return startCommand(t, exec.Command("ip", append([]string{"netns", "exec", space(host), program}, words...)...))
	}
	return on, func(drop bool) {
		for host := range 2 {
			if drop {
				ip("netns exec %s nft add rule inet wall in iifname cable drop", space(host))
			} else {
				ip("netns exec %s nft flush chain inet wall in", space(host))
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
			chief.says("waiting for ps 1 at 192.0.2.2:2222")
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

// Go exempts loopback addresses from proxies, so this takes two hosts. Nothing
// listens at the proxy's address.
func TestLongProxyVariablesAreIgnored(t *testing.T) {
	on, _ := hosts(t, "proxy")
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, "http://127.0.0.1:3128")
	}
	job := small() + " --steps 5 --timeout 10s --ps-hosts 192.0.2.1:2222"
	ps := on(0, job, "--job ps")
	on(1, job, "--job worker").exits(0)
	ps.exits(0)
}

func TestLongAPSListedByNameBindsEveryInterfaceAndWarnsOnce(t *testing.T) {
	on, _ := hosts(t, "name")
	ps := on(0, "--job ps --ps-hosts ps0.invalid:2222")
	on(1, small(), "--job worker --steps 5 --ps-hosts 192.0.2.1:2222").exits(0)
	require.Equal(t, 1, strings.Count(ps.exits(0).stderr.String(), "without TLS"))
}
