//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// tableJob is a regression with a gap, a one-hot column and an embedded one. Its labels
// are noisy, so its validation loss soon stops falling.
func tableJob(t *testing.T) string {
	random := rand.New(rand.NewPCG(1, 2))
	text := "shop,colour,size,price\ns0,c0,,1.5\n"
	for i := range 400 {
		size := random.NormFloat64()
		text += fmt.Sprintf("s%d,c%d,%.3f,%.3f\n", i%80, i%3, size, size+float64(i%3)+random.NormFloat64()/2)
	}
	path := scratch(t, "table.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return "--cuda -1 --threads 1 --log-every 1 --label-column price --auto --hidden 16 --batch-size 8 --train " + path
}

type tableReport struct {
	GlobalStep     int     `json:"global_step"`
	BestStep       int     `json:"best_step"`
	ValidationRMSE float64 `json:"validation_rmse"`
}

func readTableReport(t *testing.T, path string) (r tableReport) {
	require.NoError(t, json.Unmarshal(read(t, path), &r))
	return r
}

func TestEarlyStoppingOnATableSurvivesTheDeathOfEveryKindOfNode(t *testing.T) {
	t.Parallel()
	job := tableJob(t) + " --replicas 2 --steps 2000 --eval-every 10 --patience 12"
	report, saved, best := scratch(t, "report"), scratch(t, "weights"), scratch(t, "best")
	want := alone(t, job, "--report", report)
	lone := readTableReport(t, report)
	require.Equal(t, lone.BestStep+120, lone.GlobalStep)

	// The chief dies just before the best step is scored, and again after it.
	c := newCluster(t, 2, 2)
	bestBatch := 2 * int64(lone.BestStep)
	victims := []**process{&c.workers[0], &c.ps[1], &c.workers[0], &c.workers[1]}
	var traps []*trap
	for _, batch := range []int64{bestBatch - 2, bestBatch + 30, bestBatch + 90, bestBatch + 150} {
		traps = append(traps, c.trap(pushed(0, -1, batch)))
	}
	c.train(job, "--checkpoint-dir", scratch(t, "checkpoints"), "--save", saved, "--save-best", best)
	for i, victim := range victims {
		c.killAt(traps[i], victim)
	}
	c.exits(0)
	requireSameFile(t, want, saved)
	requireSameFile(t, want, best)
}

func TestAutoTrainsATableInAnAsyncCluster(t *testing.T) {
	t.Parallel()
	report := scratch(t, "report")
	start(t, "launch --workers 2", tableJob(t), "--epochs 8 --report", report).exits(0)
	r := readTableReport(t, report)
	require.Positive(t, r.BestStep)
	require.InDelta(t, 0.55, r.ValidationRMSE, 0.25)
}
