package commandline

import (
	"fmt"
	"net"
	"time"

	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/training"
)

var initFlag = &flags.Flag[string]{
	Name:  "init",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "start from the weights in a safetensors `FILE`, or in a folder of checkpoints",
}

var initSkipFlag = &flags.Flag[[]string]{
	Name:  "init-skip",
	Group: filesGroup,
	Type:  flags.ListOf(flags.Text),
	Usage: "do not load the tensors of --init that match these comma-separated `PATTERNS`, such as an old head",
}

var saveFlag = &flags.Flag[string]{
	Name:  "save",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "write the final weights to a safetensors `FILE`",
}

var saveBestFlag = &flags.Flag[string]{
	Name:  "save-best",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "write the weights with the lowest validation loss so far to `FILE`; implies --eval-every 100",
}

var checkpointDirFlag = &flags.Flag[string]{
	Name:    "checkpoint-dir",
	Aliases: []string{"checkpoint_dir"},
	Group:   filesGroup,
	Type:    flags.Text,
	Usage:   "keep checkpoints in `DIR`, and resume from it",
}

var checkpointStepsFlag = &flags.Flag[int64]{
	Name:    "checkpoint-steps",
	Group:   filesGroup,
	Type:    flags.Int[int64](0, training.MaxSteps),
	Default: "0",
	Usage:   "checkpoint every `N` steps",
}

var checkpointSecsFlag = &flags.Flag[time.Duration]{
	Name:    "checkpoint-secs",
	Group:   filesGroup,
	Type:    flags.Duration,
	Default: "30",
	Usage:   "checkpoint every so many `SECONDS`",
}

var cpuProfileFlag = &flags.Flag[string]{
	Name:  "cpu-profile",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "write a profile of this process to `FILE`, for go tool pprof",
}

var metricsAddressFlag = &flags.Flag[string]{
	Name:  "metrics-addr",
	Group: filesGroup,
	Type:  flags.Text.Where(hasPort),
	Usage: "serve Prometheus metrics at `ADDRESS`, such as :9100",
}

func hasPort(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("must be host:port or :port, not %q", address)
	}
	return nil
}

var logEveryFlag = &flags.Flag[int64]{
	Name:    "log-every",
	Group:   filesGroup,
	Type:    flags.Int[int64](0, training.MaxSteps),
	Default: "100",
	Usage:   "`N` of this node's steps between progress lines; given, they replace a terminal's bar",
}

var reportFlag = &flags.Flag[string]{
	Name:  "report",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "write the result to `FILE` as JSON",
}

var htmlFlag = &flags.Flag[string]{
	Name:  "html",
	Group: filesGroup,
	Type:  flags.Text,
	Usage: "write curves, scores and the worst mistakes to `FILE` as a web page",
}

var summaryDirFlag = &flags.Flag[string]{
	Name:    "summary-dir",
	Aliases: []string{"summary_dir"},
	Group:   filesGroup,
	Type:    flags.Text,
	Usage:   "write events for TensorBoard to `DIR`",
}

var summaryStepsFlag = &flags.Flag[int64]{
	Name:  "summary-steps",
	Group: filesGroup,
	Type:  flags.Int[int64](0, training.MaxSteps),
	Usage: "write them every `N` steps (default: 100, unless --summary-secs is given)",
}

var summarySecsFlag = &flags.Flag[time.Duration]{
	Name:    "summary-secs",
	Group:   filesGroup,
	Type:    flags.Duration,
	Default: "0",
	Usage:   "write them every so many `SECONDS`",
}
