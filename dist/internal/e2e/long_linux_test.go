package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func needsLong(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
}

// memoryOf returns a figure from /proc, such as VmRSS, in MiB, or 0 once p has ended.
func memoryOf(p *process, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}

func TestLongASoakOfAHundredKills(t *testing.T) {
	needsLong(t)
	const kills, stepsPerKill, steps = 100, 200, 30_000
	data, calm, stormy := scratch(t, "data"), scratch(t, "calm"), scratch(t, "stormy")
	writeMNIST(data, 60_000, 10_000)
	job := fmt.Sprint("--cuda -1 --threads 1 --log-every 5 --batch-size 32 --hidden 64 --learning-rate 0.05 --schedule cosine --steps ", steps, " --data-dir ", data)
	start(t, "launch --ps 2 --workers 4", job, "--report", calm).exits(0)

	job += " --ps-hosts " + freeAddress() + "," + freeAddress()
	// The first two are never killed, so that their memory can be followed.
	nodes := []*process{
		start(t, job, "--job ps"), start(t, job, "--job worker --index 3"), start(t, job, "--job ps --index 1"),
		start(t, job, "--job worker --checkpoint-steps 100 --checkpoint-dir", scratch(t, "checkpoints"), "--report", stormy),
		start(t, job, "--job worker --index 1"), start(t, job, "--job worker --index 2"),
	}
	witness, random := nodes[1], rand.New(rand.NewPCG(1, 1))
	var resident [2][]float64
	for i := range kills {
		witness.reaches((i+1)*stepsPerKill + random.IntN(stepsPerKill))
		victim := &nodes[2+random.IntN(4)]
		(*victim).kill()
		require.Less(t, witness.step(), steps-1000)
		*victim = (*victim).again()
		for n := range resident {
			resident[n] = append(resident[n], memoryOf(nodes[n], "VmRSS"))
		}
	}
	for _, p := range nodes {
		p.exits(0)
	}
	got, want := readReport(t, stormy), readReport(t, calm)
	t.Logf("accuracy %.4f, and %.4f without faults", got.TestAccuracy, want.TestAccuracy)
	require.Equal(t, steps, got.GlobalStep)
	require.InDelta(t, want.TestAccuracy, got.TestAccuracy, 0.01)
	for n, name := range []string{"ps", "worker"} {
		// The collector makes memory rise and fall, so peaks are compared.
		warm, late := slices.Max(resident[n][:kills/3]), slices.Max(resident[n][kills/3:])
		t.Logf("%s: %.1f MiB while warming up, %.1f MiB after", name, warm, late)
		require.Less(t, late, 1.1*warm, name)
	}
}

func TestLongSixtyFourWorkersOnOnePS(t *testing.T) {
	needsLong(t)
	p := start(t, "launch --workers 64", small(), "--steps 40000").exits(0).says("global_step=40000 batches_applied=40000 ")
	for i := range 64 {
		require.Contains(t, p.stdout.String(), fmt.Sprintf("[worker %d] step: 1,", i))
	}
}

func TestLongAHundredMillionWeightsOnTwoPS(t *testing.T) {
	needsLong(t)
	const weights = 784*9700 + 9700*9700 + 9700*10 + 2*9700 + 10
	const shardMiB = 4 * weights / 2 / (1 << 20)
	dir := scratch(t, "checkpoints")
	job := small() + " --hidden 9700,9700 --steps 12 --ps-hosts " + freeAddress() + "," + freeAddress()
	servers := []*process{start(t, job, "--job ps"), start(t, job, "--job ps --index 1")}
	workers := []*process{start(t, job, "--job worker --checkpoint-steps 5 --checkpoint-dir", dir), start(t, job, "--job worker --index 1")}
	var peak float64
	eventually(t, "the job", func() bool {
		peak = max(peak, memoryOf(servers[0], "VmHWM"), memoryOf(servers[1], "VmHWM"))
		return !workers[0].running()
	})
	for _, p := range append(workers, servers...) {
		p.exits(0)
	}
	t.Logf("%d weights; a ps peaked at %.0f MiB, %.2f times its shard", weights, peak, peak/shardMiB)
	// The weights, a vector for each worker and one for a checkpoint, and the program.
	require.Less(t, peak, 4.0*shardMiB+150)
	require.GreaterOrEqual(t, len(checkpoints(t, dir)), 3)
	start(t, small(), "--hidden 9700,9700 --steps 13 --checkpoint-dir", dir).exits(0).says("resuming from a checkpoint step=12")
}
