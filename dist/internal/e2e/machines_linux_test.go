package e2e

import (
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The first machine has only a ps, the second a ps and the chief, and the third only workers.
const threeMachines = "--ps-hosts 192.0.2.1:2222,192.0.2.2:2222 --worker-hosts 192.0.2.2,192.0.2.3,192.0.2.3"

func (n network) launch(args ...string) (launchers []*process) {
	for host := range 3 {
		launchers = append(launchers, n.on(host, "launch", threeMachines, small(), strings.Join(args, " ")))
	}
	return launchers
}

// ends checks each launcher's status, and that nothing is left on its machine.
func (n network) ends(launchers []*process, codes ...int) {
	n.t.Helper()
	for host, p := range launchers {
		p.exits(codes[host])
		require.Empty(n.t, n.ip("netns pids %s", n.space(host)))
		require.Empty(n.t, n.ip("netns exec %s ss -Hltn", n.space(host)))
	}
}

func (n network) trainsOneJob() {
	saved := scratch(n.t, "weights")
	launchers := n.launch("--sync --steps 1500 --save", saved)
	n.ends(launchers, 0, 0, 0)
	requireSameFile(n.t, alone(n.t, small(), "--replicas 3 --steps 1500"), saved)
	launchers[0].says("[ps 0] INFO finished global_step=1500")
	launchers[1].says("[ps 1] INFO finished global_step=1500")
	require.Contains(n.t, launchers[2].stdout.String(), "[worker 2] time costing")
}

func TestLongTheSameLaunchOnThreeMachines(t *testing.T) {
	t.Parallel()
	newNetwork(t, "three", 3).trainsOneJob()
}

// listen listens inside a host.
func (n network) listen(host int, address string) net.Listener {
	var listener net.Listener
	var err error
	n.inside(host, func() { listener, err = net.Listen("tcp", address) })
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Go exempts loopback addresses from proxies, so this takes several hosts.
func TestLongProxyVariablesAreIgnored(t *testing.T) {
	n := newNetwork(t, "proxy", 4)
	proxy := n.listen(3, "192.0.2.4:3128")
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, "http://192.0.2.4:3128")
	}
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	n.trainsOneJob()

	ps := n.on(0, "--job ps", threeMachines).says("listening")
	n.on(2, "status --ps-hosts 192.0.2.1:2222").exits(0)
	ps.kill()

	// The proxy can be reached, and this is the first connection that it sees.
	n.ip("netns exec %s bash -c echo>/dev/tcp/192.0.2.4/3128", n.space(2))
	conn, err := proxy.Accept()
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	sent, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "\n", string(sent))
}

func TestLongEveryMachineLearnsThatTheJobIsOver(t *testing.T) {
	for name, c := range map[string]struct {
		harm   func(launchers []*process)
		codes  []int
		reason string
	}{
		"ps":     {func(l []*process) { l[0].signalChild("--job=ps", syscall.SIGKILL) }, []int{1, 1, 1}, "ps 0 ended with signal: killed"},
		"chief":  {func(l []*process) { l[1].signalChild("--job=worker", syscall.SIGKILL) }, []int{1, 1, 1}, "worker 0 ended with signal: killed"},
		"ctrl-0": {func(l []*process) { l[0].signal(syscall.SIGINT) }, []int{130, 1, 1}, "stopped by signal: interrupt"},
		"ctrl-1": {func(l []*process) { l[1].signal(syscall.SIGINT) }, []int{1, 130, 1}, "stopped by signal: interrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, dir := newNetwork(t, name, 3), scratch(t, "checkpoints")
			launchers := n.launch("--steps 100000000 --timeout 1h --checkpoint-secs 0 --checkpoint-dir", dir)
			for i := range 3 {
				launchers[min(2, i+1)].prints(fmt.Sprintf("[worker %d] step: 100,", i))
			}
			c.harm(launchers)
			n.ends(launchers, c.codes...)
			launchers[2].says(c.reason)
			if strings.HasPrefix(name, "ctrl") {
				require.GreaterOrEqual(t, newestStep(t, dir), 300)
			}
		})
	}
}

func TestLongAMachineThatIsRestartedRejoins(t *testing.T) {
	t.Parallel()
	n, saved := newNetwork(t, "restart", 3), scratch(t, "weights")
	launchers := n.launch("--sync --steps 4000 --checkpoint-dir", scratch(t, "checkpoints"), "--save", saved)
	launchers[1].reaches(100)
	launchers[0].signal(syscall.SIGTERM)
	launchers[0] = launchers[0].exits(143).again()
	n.ends(launchers, 0, 0, 0)
	requireSameFile(t, alone(t, small(), "--replicas 3 --steps 4000"), saved)
}
