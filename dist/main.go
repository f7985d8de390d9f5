package dist

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/command"
	"github.com/trainer/trainer/dist/internal/launch"
	"github.com/trainer/trainer/dist/internal/ps"
	"github.com/trainer/trainer/dist/internal/version"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/kernels"
)

// A Program is a command that trains a model.
type Program struct {
	Usage    string         // one line, for --help
	Flags    []cli.Flag     // the program's own
	Commands []*cli.Command // its own, besides the standard ones
	// Setup gives the job its Model and Data, and may change what the standard
	// flags put in it. It is not called on a parameter server.
	Setup func(c *cli.Context, job *engine.Job) error
}

const examples = `trainer                                  train in this process
trainer launch --ps 1 --workers 2        run a cluster on this machine
trainer launch --ps-hosts a:2222 --worker-hosts a,b --cuda 0
                                         run on a and on b, to train on both
trainer --job ps                         run one node
trainer status --ps-hosts a:2222         watch a job
trainer doctor --cuda 0                  check that this host and its GPU work`

// Main is the whole of a main function: it gives the program trainer's flags for
// nodes, training and devices, its commands for running and checking a cluster,
// and then exits. Every flag can also come from a TRAINER_ variable. The status
// is 0 for done, 1 for failed, 2 for bad usage and 128+n after signal n.
func Main(p Program) {
	log.SetFlags(0)
	// The heap is mostly data and weights, which cost the collector nothing to scan.
	// Go's default would let a trickle of garbage double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(10)
	}
	name := filepath.Base(os.Args[0])
	app := &cli.App{
		Name: name, Usage: p.Usage, UsageText: examples, Action: p.run,
		Flags:    slices.Concat(p.Flags, placeFlags(), sharedFlags(), []cli.Flag{flags.Switch("", "version", "name this build")}),
		Commands: slices.Concat([]*cli.Command{launchCommand(p.Flags), statusCommand(), doctorCommand(), examineCommand()}, sessionCommands(), p.Commands),
	}
	command.Equip(app, rivals)
	err := app.RunContext(untilSignal(), os.Args)
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(coded.ExitCode())
	}
	os.Exit(1)
}

// untilSignal returns a context that ends at the first SIGINT or SIGTERM. A
// SIGINT after that ends the process at once. A SIGTERM does not, because a node
// gets two when systemd or Slurm signals both it and its launcher.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		cancel(launch.Signalled{Signal: (<-signals).(syscall.Signal)})
		for s := range signals {
			if s == os.Interrupt {
				os.Exit(launch.Signalled{Signal: syscall.SIGINT}.ExitCode())
			}
		}
	}()
	return ctx
}

func (p Program) run(c *cli.Context) (err error) {
	r := &flags.Reader{Context: c}
	if r.On("version") {
		_, err := fmt.Println(c.App.Name, version.Full())
		return err
	}
	node, err := readRole(r)
	if err != nil {
		return err
	}
	if err := shareOutputs(r, node); err != nil {
		return err
	}
	stopProfile, err := startProfile(r.String("cpu-profile"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopProfile()) }()
	metrics, err := serveMetrics(r)
	if err != nil {
		return err
	}
	if node.Role == PS {
		return serve(c.Context, node, ps.Config{Metrics: metrics, Counted: threadPerSession()})
	}
	if err := shareGPUs(r, node); err != nil {
		return err
	}
	j := readJob(r)
	if j.Device, err = openDevice(r); err != nil {
		return err
	}
	defer func(device kernels.Device) { err = errors.Join(err, device.Close()) }(j.Device)
	if err := p.Setup(c, &j); err != nil {
		return err
	}
	if err := openOutputs(r, &j); err != nil {
		return err
	}
	if metrics != nil {
		j.Hooks = append(j.Hooks, metricsHook(metrics))
	}
	slog.Info("using "+j.Device.Name(), whyCPU(j.Device)...)
	if node.Role == "" {
		_, err = engine.Train(c.Context, j)
	} else {
		j.Hooks = append(j.Hooks, threadPerShard(len(node.PS)))
		_, err = Train(c.Context, node, j)
	}
	return err
}
