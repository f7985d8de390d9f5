package commandline

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/cluster"
	"github.com/trainer/trainer/dist/internal/commandline/command"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/reports"
	"github.com/trainer/trainer/internal/support/bar"
	"github.com/trainer/trainer/internal/support/samefile"
	"github.com/trainer/trainer/internal/support/stdio"
)

// defaultReportSteps spaces scores and summaries, where they are needed and no flag says
// how often. They come after about 100 of a worker's batches.
func defaultReportSteps(r *flags.Reader) int64 {
	const batches = 100
	return int64(max(1, batches/max(1, readLocalSteps(r))))
}

func showsBar(r *flags.Reader) bool { return bar.Fits(os.Stdout) && !logEveryFlag.Given(r) }

// readProgress returns the hook that shows progress: a bar on a terminal, or else lines.
func readProgress(r *flags.Reader) engine.Hook {
	if showsBar(r) {
		return reports.ProgressBar(os.Stdout)
	}
	return engine.LogProgress(stdio.Out, logEveryFlag.Get(r))
}

func readReports(r *flags.Reader) reports.Settings {
	return reports.Settings{
		Program:      r.Context.App.Name,
		Scores:       readScores(r),
		Summaries:    readSummaries(r),
		PageFile:     htmlFlag.Get(r),
		JSONFile:     reportFlag.Get(r),
		ClosingLines: showsBar(r),
	}
}

func readScores(r *flags.Reader) reports.ScoreSettings {
	settings := reports.ScoreSettings{
		Every:          evalEveryFlag.Get(r),
		TargetAccuracy: targetAccuracyFlag.Get(r),
	}
	needsScores := func(name string) {
		if evalEveryFlag.Given(r) && settings.Every == 0 {
			r.Fail("--%s needs scores, which --eval-every 0 turns off", name)
		}
		settings.Every = cmp.Or(settings.Every, defaultReportSteps(r))
	}
	if targetAccuracyFlag.Given(r) {
		needsScores(targetAccuracyFlag.Name)
	}
	if addedFlag(r, patienceFlag) > 0 {
		needsScores(patienceFlag.Name)
	}
	if addedFlag(r, saveBestFlag) != "" {
		needsScores(saveBestFlag.Name)
	}
	return settings
}

// addedFlag reads a flag that came after the first release. It is zero if the program
// has a flag of its own with that name.
func addedFlag[T any](r *flags.Reader, f *flags.Flag[T]) (value T) {
	if f.InCommand(r) {
		return f.Get(r)
	}
	return value
}

func readBest(r *flags.Reader) engine.Best {
	return engine.Best{Every: readScores(r).Every, Patience: addedFlag(r, patienceFlag), Save: addedFlag(r, saveBestFlag)}
}

func readSummaries(r *flags.Reader) reports.SummarySettings {
	settings := reports.SummarySettings{
		Dir:      summaryDirFlag.Get(r),
		Steps:    summaryStepsFlag.Get(r),
		Interval: summarySecsFlag.Get(r),
	}
	if settings.Dir == "" && (settings.Steps > 0 || settings.Interval > 0) {
		r.Fail("--summary-steps and --summary-secs need --summary-dir")
	}
	if !summaryStepsFlag.Given(r) && settings.Interval == 0 {
		settings.Steps = defaultReportSteps(r)
	}
	return settings
}

// inFlagTerms restates an error about the reports' settings as a mistake in their flags.
func inFlagTerms(err error) error {
	switch {
	case errors.Is(err, reports.ErrNoHeldOutData):
		return flags.Usage("--eval-every, --target-accuracy, --patience and --save-best need test or validation data")
	case errors.Is(err, reports.ErrNoClasses):
		return flags.Usage("--target-accuracy needs data with classes")
	}
	return err
}

// refuseOverwrites finds an output file that another flag names too.
func refuseOverwrites(r *flags.Reader) {
	outputs := []*flags.Flag[string]{cpuProfileFlag, htmlFlag, reportFlag, saveFlag}
	if saveBestFlag.InCommand(r) {
		outputs = append(outputs, saveBestFlag)
	}
	inputs := []*flags.Flag[string]{initFlag, clusterFileFlag, tlsCertFlag, tlsKeyFlag, tlsCAFlag}
	for i, output := range outputs {
		for _, other := range slices.Concat(outputs[i+1:], inputs) {
			if (output == saveFlag || output == saveBestFlag) && other == initFlag {
				continue // this trains a model further
			}
			if samefile.Any(output.Get(r), other.Get(r)) {
				r.Fail("--%s would overwrite the file of --%s", output.Name, other.Name)
			}
		}
	}
}

// separateOutputs changes a node's flags so that no two nodes write one file, or bind
// one port. It is for the tasks of srun, which all have the same command line.
func separateOutputs(c *cli.Context, node cluster.Node) error {
	var errs []error
	if node.Role != cluster.PS || node.Index > 0 {
		errs = append(errs, c.Set(metricsAddressFlag.Name, ""))
	}
	if !node.IsChief() {
		for _, name := range command.Names(chiefFlags()) {
			errs = append(errs, c.Set(name, ""))
		}
		profile := pathForNode(c.String(cpuProfileFlag.Name), node)
		errs = append(errs, c.Set(cpuProfileFlag.Name, profile))
	}
	return errors.Join(errs...)
}

// pathForNode returns a node's own version of a file's name, as cpu.ps0.pprof is of cpu.pprof.
func pathForNode(path string, node cluster.Node) string {
	if path == "" {
		return ""
	}
	extension := filepath.Ext(path)
	return fmt.Sprintf("%s.%s%d%s", strings.TrimSuffix(path, extension), node.Role, node.Index, extension)
}

// serveMetrics serves a registry until the process ends. It returns nil if the flags
// ask for none.
func serveMetrics(r *flags.Reader) (prometheus.Registerer, error) {
	address := metricsAddressFlag.Get(r)
	if address == "" || r.Err != nil {
		return nil, r.Err
	}
	listener, err := listenForMetrics(address)
	if err != nil {
		return nil, err
	}
	return reports.ServeMetrics(listener), nil
}

func listenForMetrics(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-addr: %w", err)
	}
	return listener, nil
}
