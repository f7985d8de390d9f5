//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLocalStepsAndCompressionSurviveTheDeathOfEveryKindOfNode(t *testing.T) {
	for _, flags := range []string{"--local-steps 5 --compress int8", "--compress bf16"} {
		t.Run(flags, func(t *testing.T) { killEveryKindOfNode(t, flags) })
	}
}

func killEveryKindOfNode(t *testing.T, flags string) {
	faulty(t, func(c *cluster) func() {
		victims := []**process{&c.workers[1], &c.ps[0], &c.workers[0], &c.ps[1]}
		traps := []*trap{
			c.trap(pushed(1, 1, 20)),
			c.trap(pushed(0, -1, 80)),
			c.trap(pushed(0, 0, 130)),
			c.trap(pushed(1, -1, 200)),
		}
		return func() {
			for i, victim := range victims {
				c.killAt(traps[i], victim)
			}
		}
	}, "--steps 80", flags)
}

// large is a job whose gradient leaves in buckets. Each of two ps updates its half in the background.
func large() string { return small() + " --hidden 400,700 --batch-size 4" }

func TestALargeModelGivesTheSameBitsThroughBuckets(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--optimizer adam", "--compress int8"} {
		job := large() + " --replicas 2 --steps 6 " + flags
		saved := scratch(t, "weights")
		c := newCluster(t, 2, 2)
		backwards := c.trap(func(s sighting) bool { return s.Backwards })
		backwards.deliver <- true
		c.train(job, "--save", saved).exits(0)
		c.await(backwards)
		requireSameFile(t, alone(t, job), saved)
	}
}

func TestAnAsyncJobCompressesBothWays(t *testing.T) {
	t.Parallel()
	job := small() + " --steps 300 --learning-rate 0.1 --compress int8"
	saved := scratch(t, "weights")
	start(t, "launch --ps 2 --workers 1", job, "--save", saved).exits(0)
	requireSameFile(t, alone(t, job), saved)

	c := newCluster(t, 1, 2)
	changes := c.trap(func(s sighting) bool { return s.Changes })
	changes.deliver <- true
	c.train(job).exits(0)
	const weights = 784*16 + 16 + 16*10 + 10
	require.Less(t, c.await(changes).VectorLength, int64(weights/3))
}

func TestDivergenceStopsAJobWhateverItSends(t *testing.T) {
	t.Parallel()
	for _, job := range []string{
		large() + " --learning-rate 1e30",
		large() + " --learning-rate 3e38 --weight-decay 1e10",
		small() + " --learning-rate 1e30 --compress int8",
		small() + " --local-steps 3 --outer-rate 3e38 --compress bf16",
	} {
		c := newCluster(t, 1, 2).train(job, "--steps 50")
		for _, p := range append(c.workers, c.ps...) {
			p.fails(1, "training diverged")
		}
	}
}

func TestAChiefThatIsInterruptedWithinAUnitLeavesACheckpoint(t *testing.T) {
	t.Parallel()
	job := small() + " --local-steps 200 --replicas 2 --steps 12"
	dir, saved := scratch(t, "checkpoints"), scratch(t, "weights")
	c := newCluster(t, 1, 1)
	fifth := c.trap(pushed(0, -1, 4))
	c.train(job, "--checkpoint-dir", dir)
	c.await(fifth)
	c.workers[0].signal(syscall.SIGINT)
	fifth.deliver <- true
	c.workers[0].exits(130)

	resumed := start(t, job, "--checkpoint-dir", dir, "--save", saved).exits(0)
	require.Greater(t, resumed.steps()[0], 3)
	requireSameFile(t, alone(t, job), saved)
}

func TestNodesThatExchangeDifferentlyAreRefusedByName(t *testing.T) {
	t.Parallel()
	hosts := " --ps-hosts " + freeAddress()
	job := small() + hosts + " --steps 100000000 --job worker"
	start(t, hosts, "--job ps")
	start(t, job, "--local-steps 4 --replicas 2").reaches(1)
	for flags, name := range map[string]string{
		"":                                     "number of local steps",
		"--local-steps 4 --compress int8":      "compression",
		"--local-steps 5":                      "number of local steps",
		"--local-steps 4 --outer-rate 0.5":     "outer rate",
		"--local-steps 4 --outer-momentum 0.1": "outer momentum",
	} {
		start(t, job, "--index 1", flags).fails(1, "the "+name+" differs")
	}
	// The default momentum follows the running job's number of replicas.
	start(t, job, "--index 1 --local-steps 4").reaches(1)
}

func TestMistakesInTheFlagsOfTheExchange(t *testing.T) {
	t.Parallel()
	for flags, message := range map[string]string{
		"--local-steps 0":                    "--local-steps must be a whole number from 1",
		"--local-steps 2 --sync=false":       "--local-steps implies --sync",
		"--compress zip":                     `unknown compression "zip"`,
		"--outer-momentum 0":                 "need --local-steps",
		"--local-steps 2 --outer-rate 0":     "--outer-rate must be above 0",
		"--local-steps 2 --outer-momentum 1": "--outer-momentum must be below 1",
	} {
		start(t, small(), flags).fails(2, message)
	}
}
