//go:build unix

package e2e

import (
	"testing"

	"github.com/trainer/trainer/internal/support/testprocess"
)

func TestTheControlsSurviveTheDeathOfEveryKindOfNode(t *testing.T) {
	const controls = "--clip-norm 0.5 --warmup-steps 10 --schedule cosine --min-learning-rate 0.0001 --label-smoothing 0.1 " +
		"--groups *.bias:weight-decay=0;layers.0.*:learning-rate=0.002 --weight-decay 0.01 "
	for i, flags := range []string{
		"--optimizer adamw --betas 0.8,0.95",
		"--optimizer rmsprop --compress int8",
		"--optimizer adagrad --local-steps 3",
	} {
		t.Run(flags, func(t *testing.T) {
			if i > 0 {
				testprocess.Heavy(t)
			}
			killEveryKindOfNode(t, controls+flags)
		})
	}
}

// Without clipping, this model's gradient would leave in buckets before its norm is known.
func TestALargeModelIsClippedAlikeInACluster(t *testing.T) {
	t.Parallel()
	job := large() + " --steps 4 --clip-norm 0.1 --optimizer adagrad"
	saved := scratch(t, "weights")
	start(t, "launch --ps 2 --workers 1", job, "--save", saved).exits(0)
	// The lone process updates the weights on its device.
	requireSameFile(t, alone(t, job), saved)
}

func TestMistakesInTheControls(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags   string
		status  int
		message string
	}{
		{"--betas 0.9", 2, "--betas must be two numbers"},
		{"--betas 0,0", 2, "--betas must be two numbers"},
		{"--groups layers.0.*", 2, "--groups needs patterns, a colon and settings"},
		{"--groups *:rate=1", 2, `--groups can set learning-rate and weight-decay, not "rate"`},
		{"--groups *:learning-rate=0", 2, "--freeze stops variables"},
		{"--label-smoothing 0.1 --loss clipped", 2, "--label-smoothing is for the cross-entropy"},
		{"--betas 0.9,0.99", 1, "betas apply only to the adam and adamw"},
		{"--warmup-steps 5 --schedule one-cycle", 1, "a warm-up of its own"},
		{"--min-learning-rate 0.001", 1, "only to the cosine schedule"},
		{"--freeze !layers.0.*", 1, "only takes back"},
	} {
		start(t, small(), c.flags).fails(c.status, c.message)
	}
}
