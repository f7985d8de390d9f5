//go:build gpu

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// dataOnTheHost leaves the GPU too little memory for the data, so each batch is uploaded.
	dataOnTheHost = "STANDIN_MEMORY=20000000"
	// twoBuckets makes a worker send its gradient in two parts.
	twoBuckets = "--hidden 8,520,520 --batch-size 2"
)

// A trainer runs a job to its end, in processes that get those variables.
type trainer func(t *testing.T, environment string, job ...string)

func trainAlone(t *testing.T, environment string, job ...string) {
	startWith(t, environment, job...).exits(0)
}

func trainWithAPS(t *testing.T, environment string, job ...string) {
	hosts := "--ps-hosts " + freeAddress()
	ps := start(t, hosts, "--job ps")
	startWith(t, environment, append(job, hosts, "--job worker")...).exits(0)
	ps.exits(0)
}

// tinyJob returns the flags of a job on the GPU that has almost nothing to score, since the stand-in is slow.
func tinyJob(t *testing.T) string {
	data := scratch(t, "data")
	writeMNIST(data, 128, 1)
	return small() + " --cuda 0 --data-dir " + data
}

// perStep returns how often in a step the stand-in driver logs each word, such as "launch" or "wait".
// It takes a job of four steps from one of five, so that what happens at the start and the end cancels out.
func perStep(t *testing.T, train trainer, environment, job string) map[string]int {
	tiny := tinyJob(t)
	counts := map[string]int{}
	for steps, sign := range map[int]int{4: -1, 5: 1} {
		path := scratch(t, "driver")
		train(t, environment+" STANDIN_LOG="+path, tiny, job, fmt.Sprint("--steps ", steps))
		log, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, word := range strings.Fields(string(log)) {
			counts[word] += sign
		}
	}
	return counts
}

func TestGPUTakesFewLaunchesForASmallModel(t *testing.T) {
	skipWithoutTheStandIn(t)
	for job, most := range map[string]int{
		"--hidden 100 --batch-size 128": 8,  // This is the reference job.
		"--hidden 16,16":                11, // A layer adds its three products.
		"--dropout 0.1":                 11, // It adds both passes, and takes the activation's gradient out of a product.
	} {
		counts := perStep(t, trainAlone, "", job)
		require.Equal(t, 1, counts["update"], job)
		require.LessOrEqual(t, counts["launch"], most, job)
	}
}

func TestGPUWorkerWaitsOnceForEachPartThatItSends(t *testing.T) {
	skipWithoutTheStandIn(t)
	for name, c := range map[string]struct {
		environment, job string
		waits            int
	}{
		"data on the GPU":  {waits: 1},
		"data on the host": {environment: dataOnTheHost, waits: 1},
		"two buckets":      {job: twoBuckets, waits: 2},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.waits, perStep(t, trainWithAPS, c.environment, c.job)["wait"])
		})
	}
}

func TestGPUKeepsTheGradientsOfReplicasInALoneProcess(t *testing.T) {
	skipWithoutTheStandIn(t)
	gradientBytes := fmt.Sprint(4 * (785*16 + 17*10))
	// Compression runs on the host, so it copies three gradients down and the weights up.
	require.Equal(t, 4, perStep(t, trainAlone, "", "--replicas 3 --compress bf16")[gradientBytes])

	counts := perStep(t, trainAlone, "", "--replicas 3")
	require.Equal(t, 3, counts["cross_entropy"])
	require.Zero(t, counts[gradientBytes])
}

// The stand-in driver can run copies and kernels in any order that the streams and events allow.
func TestGPUGivesTheSameBitsInAnyOrderOfCopiesAndKernels(t *testing.T) {
	skipWithoutTheStandIn(t)
	job := tinyJob(t) + " --steps 2 --replicas 3 --log-every 100 --dropout 0.1 " + twoBuckets
	want := alone(t, job)
	for _, eager := range []string{"nothing", "copies", "kernels"} {
		for name, train := range map[string]trainer{"alone": trainAlone, "with a ps": trainWithAPS} {
			t.Run(eager+" eager, "+name, func(t *testing.T) {
				saved := scratch(t, "weights")
				train(t, dataOnTheHost+" STANDIN_EAGER="+eager, job, "--save", saved)
				requireSameFile(t, want, saved)
			})
		}
	}
}
