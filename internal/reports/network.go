package reports

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
)

// This file tells the user when a cluster is held back by its network, and what to try.

const (
	// adviceAfter is how long a job trains before its use of the network is judged.
	adviceAfter = 5 * time.Second
	// wantedRatio is the time on the network that advice aims for, over all the other time.
	wantedRatio = 0.1
	// mostLocalSteps bounds the advice, because longer units cost accuracy.
	mostLocalSteps = 512
)

// networkShare returns the part of a node's time that it has waited for the network.
func networkShare(spent engine.Spent) float64 {
	if spent.Network == 0 {
		return 0
	}
	return spent.Network.Seconds() / totalOf(spent).Seconds()
}

func totalOf(spent engine.Spent) time.Duration {
	return spent.Data + spent.Compute + spent.Network + spent.Waiting
}

// Percent writes a share as a whole percentage.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// SuggestFlags returns the flags that should make the network a small part of a job's time,
// given the share that it takes now. It returns nothing unless that is most of the time.
func SuggestFlags(share float64, localSteps int, compression optim.Compression) string {
	if share <= 0.5 {
		return ""
	}
	// This is the network's time in one exchange, counted in batches.
	exchange := float64(max(1, localSteps)) * share / (1 - share)
	switch compression {
	case optim.Int8:
	case optim.BF16:
		exchange /= 2
	default:
		exchange /= 4
	}
	suggested := 2
	for suggested < mostLocalSteps && exchange > wantedRatio*float64(suggested) {
		suggested *= 2
	}
	if suggested <= localSteps && compression == optim.Int8 {
		return ""
	}
	return fmt.Sprintf("--local-steps %d --compress int8", max(suggested, localSteps))
}

// adviceFor returns the flags to suggest, if the job has run for long enough to tell.
func adviceFor(job *engine.Job, spent engine.Spent) string {
	if totalOf(spent) < adviceAfter {
		return ""
	}
	return SuggestFlags(networkShare(spent), job.LocalSteps, job.Compression)
}

// adviceHook logs a suggestion once. It looks at the time only now and then.
func adviceHook(job *engine.Job) engine.Hook {
	nextLook := int64(1)
	afterStep := func(run *engine.Run, step engine.Step) error {
		if step.Local != nextLook {
			return nil
		}
		spent := run.Spent()
		flags := adviceFor(job, spent)
		if flags == "" {
			nextLook += 1 + nextLook/8
			return nil
		}
		model, err := run.Model()
		if err != nil || len(model.Tables()) > 0 {
			return err // A job with a table cannot have those flags.
		}
		logger := cmp.Or(job.Logger, slog.Default())
		logger.Info("this job mostly waits for the network", "share", Percent(networkShare(spent)), "try", flags)
		return nil
	}
	return engine.Hook{Name: "network", ChiefOnly: true, AfterStep: afterStep}
}

// describeNetwork is for the closing lines. It returns nothing for a lone process.
func describeNetwork(result *engine.Result) string {
	if result.BytesSent == 0 {
		return ""
	}
	const megabyte = 1e6
	return fmt.Sprintf("%s of the time, %.1f MB sent, %.1f MB received",
		Percent(networkShare(result.Spent)),
		float64(result.BytesSent)/megabyte,
		float64(result.BytesReceived)/megabyte)
}
