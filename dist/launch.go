package dist

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/launch"
	"github.com/trainer/trainer/internal/flags"
)

const maxLaunched = 1024

func launchFlags() []cli.Flag {
	return []cli.Flag{
		flags.New("Cluster", "ps", "1", "start `N` parameter servers"),
		flags.New("Cluster", "workers", "1", "start `M` workers"),
	}
}

func launchCluster(c *cli.Context) error {
	r := &flags.Reader{Context: c}
	servers, workers := int(r.Int("ps", 1, maxLaunched)), int(r.Int("workers", 1, maxLaunched))
	readJob(r) // so that a mistake is reported once, not by every worker
	if c.Args().Present() {
		r.Fail("unexpected argument %q", c.Args().First())
	}
	if os.Args[1] != c.Command.Name {
		r.Fail("put the flags after launch")
	}
	if r.Err != nil {
		return r.Err
	}
	addresses, err := launch.FreeAddresses(servers)
	if err != nil {
		return err
	}
	shared := append(withoutLaunchFlags(os.Args[2:]),
		"--ps-hosts="+strings.Join(addresses, ","),
		"--worker-hosts="+strings.Join(slices.Repeat([]string{"localhost"}, workers), ","))
	if !r.Given("threads") {
		shared = append(shared, fmt.Sprint("--threads=", max(1, runtime.GOMAXPROCS(0)/workers)))
	}
	node := func(role Role, index int, more ...string) launch.Process {
		return launch.Process{
			Name: fmt.Sprint(role, " ", index), Vital: role == PS || index == 0,
			Args: slices.Concat(shared, []string{fmt.Sprint("--job=", role), fmt.Sprint("--index=", index)}, more),
		}
	}
	processes := []launch.Process{node(Worker, 0)}
	for i := range servers {
		processes = append(processes, node(PS, i))
	}
	for i := 1; i < workers; i++ {
		processes = append(processes, node(Worker, i, "--report="))
	}
	return launch.Run(c.Context, processes)
}

// withoutLaunchFlags takes arguments that have been parsed without error.
func withoutLaunchFlags(args []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case !strings.HasPrefix(args[i], "-") || name != "ps" && name != "workers":
			kept = append(kept, args[i])
		case !joined:
			i++
		}
	}
	return kept
}
