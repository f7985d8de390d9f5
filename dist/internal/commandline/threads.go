package commandline

import (
	"runtime"
	"slices"
	"time"

	"github.com/trainer/trainer/dist/internal/cluster/ps"
	"github.com/trainer/trainer/engine"
)

// This file chooses how many threads Go runs goroutines on. The work of one connection
// between a worker and a ps is serial, so passing it between threads only adds wake-ups.
// Only Main changes the number, since it owns its process. No result depends on it.

// smallShard is a number of weights. A ps handles that many in less time than it takes
// to win a core from a busy worker.
const smallShard = 1 << 18

// threadPerSession returns a function that gives a ps with a small shard one thread for each
// connected node. A large shard keeps all the cores, since it shares its arithmetic among them.
//
// In sync mode a worker that loses its core delays every other. So a small shard leaves
// up to half the cores to the workers on its machine.
func threadPerSession() func(ps.Load) {
	cores := runtime.GOMAXPROCS(0)
	return func(load ps.Load) {
		if load.Weights > smallShard {
			runtime.GOMAXPROCS(cores)
			return
		}
		available := cores
		if load.Sync {
			available -= min(load.Local, cores/2)
		}
		runtime.GOMAXPROCS(max(1, min(load.Sessions, available)))
	}
}

const (
	// trialSteps is how many steps are timed for each number of threads.
	trialSteps = 15
	// briefStep is the time below which wake-ups are a noticeable part of a step.
	briefStep = 3 * time.Millisecond
)

// threadPerShard returns a hook for a worker. If the worker's steps are brief, the hook
// tries one thread for each ps, and goes back to all the cores if that is clearly slower.
func threadPerShard(shards int) engine.Hook {
	trial := &threadTrial{cores: runtime.GOMAXPROCS(0), shards: shards}
	if shards >= trial.cores {
		trial.phase = decided
	}
	return engine.Hook{Name: "threads", AfterStep: trial.afterStep}
}

type trialPhase int

const (
	timingAllCores trialPhase = iota
	timingFewerThreads
	decided
)

// A threadTrial times a worker's steps on all the cores, and then on fewer threads.
type threadTrial struct {
	cores  int
	shards int
	phase  trialPhase

	lastStepEnd time.Time
	stepTimes   []time.Duration // in this phase
	onAllCores  time.Duration   // the median step of the first phase
}

func (t *threadTrial) afterStep(_ *engine.Run, step engine.Step) error {
	if t.phase == decided {
		return nil
	}
	if step.Local > 1 {
		t.stepTimes = append(t.stepTimes, time.Since(t.lastStepEnd))
	}
	t.lastStepEnd = time.Now()
	if len(t.stepTimes) == trialSteps {
		slices.Sort(t.stepTimes)
		t.endPhase(t.stepTimes[trialSteps/2])
		t.stepTimes = nil
	}
	return nil
}

func (t *threadTrial) endPhase(median time.Duration) {
	if t.phase == timingAllCores && median < briefStep {
		t.onAllCores = median
		t.phase = timingFewerThreads
		runtime.GOMAXPROCS(t.shards)
		return
	}
	if t.phase == timingFewerThreads && median > t.onAllCores*5/4 {
		runtime.GOMAXPROCS(t.cores)
	}
	t.phase = decided
}
