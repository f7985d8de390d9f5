package commandline

import (
	"slices"

	"github.com/urfave/cli/v2"
)

// The headings under which help lists flags.
const (
	clusterGroup   = "Cluster"
	trainingGroup  = "Training"
	deviceGroup    = "Device"
	filesGroup     = "Files and output"
	launchingGroup = "Launching"
)

// identityFlags say which node of which cluster a process is. launch sets them itself.
func identityFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{roleFlag, indexFlag, slurmPSFlag}, hostFlags(), []cli.Flag{listenFlag})
}

// hostFlags list the nodes, and are the same on all of them.
func hostFlags() []cli.Flag {
	return []cli.Flag{psHostsFlag, workerHostsFlag, chiefHostFlag, clusterFileFlag}
}

func tlsFlags() []cli.Flag {
	return []cli.Flag{tlsCertFlag, tlsKeyFlag, tlsCAFlag}
}

// sharedFlags are those that a node has, and that launch takes to pass on to its nodes.
// The two differ only in --cuda, which launch takes as a list.
func (p Program) sharedFlags(cuda cli.Flag) []cli.Flag {
	return slices.Concat(
		[]cli.Flag{timeoutFlag, stopGraceFlag, evalSecsFlag, syncFlag, replicasFlag},
		p.exchangeFlags(),
		[]cli.Flag{stepsFlag, epochsFlag, batchSizeFlag},
		[]cli.Flag{learningRateFlag, optimizerFlag, momentumFlag, weightDecayFlag, scheduleFlag, seedFlag},
		p.controlFlags(),
		p.unlessTaken(precisionFlag),
		p.unlessTaken(augmentFlag),
		p.unlessTaken(freezeFlag),
		[]cli.Flag{cuda, threadsFlag},
		[]cli.Flag{initFlag},
		p.unlessTaken(initSkipFlag),
		[]cli.Flag{saveFlag, checkpointDirFlag, checkpointStepsFlag, checkpointSecsFlag},
		[]cli.Flag{cpuProfileFlag, metricsAddressFlag},
		tlsFlags(),
		[]cli.Flag{logEveryFlag},
		chiefFlags(),
		p.unlessTaken(patienceFlag),
		p.unlessTaken(saveBestFlag))
}

// unlessTaken is for a flag that was added after the first release. A program may have
// had a flag of that name by then, and it keeps its own.
func (p Program) unlessTaken(added cli.Flag) []cli.Flag {
	for _, own := range p.Flags {
		if slices.Contains(own.Names(), added.Names()[0]) {
			return nil
		}
	}
	return []cli.Flag{added}
}

// chiefFlags are those that only the chief gets, where nodes share a command line.
func chiefFlags() []cli.Flag {
	return []cli.Flag{
		evalEveryFlag, targetAccuracyFlag,
		reportFlag, htmlFlag,
		summaryDirFlag, summaryStepsFlag, summarySecsFlag,
	}
}
