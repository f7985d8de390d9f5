//go:build unix

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAutoChoosesAScheduleAndAnOptimizerThatTakeTheGivenControls(t *testing.T) {
	d := newDesk(t)
	r := d.train(d.small(), "--auto --steps 3 --warmup-steps 2 --betas 0.8,0.9")
	require.Regexp(t, `--auto chose:.* --optimizer adamw --schedule cosine`, r.log)
}

func TestANewHeadLearnsOtherLabelsFromTheOldFeatures(t *testing.T) {
	d := newDesk(t)
	d.write("flowers.csv", flowers(300, "aster", "iris", "rose"))
	d.train(tableJob, "--train flowers.csv --save model")
	const newHead = tableJob + " --init model --init-skip layers.1.* --freeze *,!layers.1.*"

	// The frozen layer is of use only if the columns are still found by name.
	d.write("trees.csv", swapColumns(flowers(300, "oak", "elm", "elm")))
	job := newHead + " --train trees.csv --test trees.csv --checkpoint-dir run"
	r := d.train(job, "--save trees")
	require.Equal(t, 1.0, *r.TestAccuracy)
	require.NotContains(t, r.log, "WARN")
	require.Regexp(t, `left fresh.*layers.1.weight, layers.1.bias`, r.log)
	require.Len(t, d.eval("--weights trees --test trees.csv").Classes, 2)
	require.Equal(t, 1.0, *d.train(job, "--steps 210").TestAccuracy, "the job resumes with its new classes")

	d.write("prices.csv", flowers(300, "1000.5", "2000.5", "3000.5"))
	r = d.train(newHead, "--task regress --learning-rate 0.05 --train prices.csv --test prices.csv")
	require.Regexp(t, `test_rmse=\d{1,2}\.`, r.log)
}
