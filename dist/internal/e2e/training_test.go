//go:build unix

package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTwoCommandsWorkInEitherOrderAndSpelling(t *testing.T) {
	fullSize(t)
	for name, c := range map[string]struct{ ps, worker string }{
		"ours":   {"--job ps --cuda -1 --ps-hosts", "--job worker --index 0 --cuda -1 --ps-hosts"},
		"script": {"--job_name=ps --task_index=0 --cuda=-1 --ps_host", "--job_name=worker --task_index=0 --cuda=-1 --data_dir= --hid_num=100 --image_size=28 --train_step= --sync= --ps_host"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := strings.Replace(freeAddress(), "127.0.0.1", "localhost", 1)
			var ps, worker *process
			if name == "ours" {
				ps = start(t, c.ps, address).says("listening")
				worker = start(t, c.worker, address)
			} else {
				worker = start(t, c.worker, address).says("waiting for ps 0 at " + address)
				ps = start(t, c.ps, address)
			}
			require.Equal(t, []int{1, 100, 200, 300, 400, 500, 600, 700, 800, 900, 1000}, worker.exits(0).steps())
			require.Regexp(t, `global_step:1000\ntime costing: \d+\.\d+\n$`, worker.stdout.String())
			require.Empty(t, ps.exits(0).stdout.String())
		})
	}
}

// The ranges are TensorFlow 2.19's over five seeds, with two points either side.
func TestTheReferenceJobLandsWhereTensorFlowDoes(t *testing.T) {
	fullSize(t)
	t.Parallel()
	for loss, want := range map[string][2]float64{"clipped": {0.586, 0.679}, "cross-entropy": {0.855, 0.901}} {
		path := scratch(t, "report.json")
		start(t, "launch --cuda -1 --loss", loss, "--report", path).exits(0)
		r := readReport(t, path)
		require.True(t, r.TestAccuracy >= want[0] && r.TestAccuracy <= want[1], "%s: %v", loss, r.TestAccuracy)
		require.Equal(t, [2]int{1000, 1000}, [2]int{r.GlobalStep, r.LocalSteps})
		require.InEpsilon(t, 1000, r.StepsPerSecond*r.TrainSeconds, 1e-6)
		require.Positive(t, r.Loss)
		require.Contains(t, r.Device, "cpu")
	}
}

func TestTheReadmeCommandReaches97Percent(t *testing.T) {
	fullSize(t)
	t.Parallel()
	command := regexp.MustCompile(`go run ./cmd/trainer (launch .*)`).FindSubmatch(read(t, root+"/README.md"))
	path := scratch(t, "report.json")
	start(t, string(command[1]), "--cuda -1 --report", path).exits(0)
	require.GreaterOrEqual(t, readReport(t, path).TestAccuracy, 0.97)
}

func TestAsyncWorkersShareTheStepsExactly(t *testing.T) {
	t.Parallel()
	const steps = 1500
	c := newCluster(t, 2, 3).train(small(), "--steps 1500")
	c.exits(0)
	var printed []int
	for _, w := range c.workers {
		require.NotEmpty(t, w.steps())
		printed = append(printed, w.steps()...)
	}
	slices.Sort(printed)
	require.Len(t, slices.Compact(slices.Clone(printed)), steps)
	require.Equal(t, []int{1, steps, steps}, []int{printed[0], printed[len(printed)-1], len(printed)})
	for _, ps := range c.ps {
		ps.says("global_step=1500 batches_applied=1500 ")
	}
}

func TestAKilledWorkerOrChiefCarriesOnFromTheGlobalStep(t *testing.T) {
	fullSize(t)
	for name, victim := range map[string]int32{"chief": 0, "worker": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2, 3)
			death := c.trap(pushed(1, victim, 300))
			// The others must get far without the victim, and the job must not end without it.
			without, last := c.trap(pushed(0, -1, 1500)), c.trap(pushed(1, -1, 2999))
			c.train(small(), "--steps 3000").await(death)
			dead := c.workers[victim]
			dead.kill()
			death.deliver <- false
			c.await(without)
			c.workers[victim] = dead.again()
			eventually(t, "the victim to rejoin", func() bool { return c.workers[victim].step() > 0 })
			without.deliver <- true
			last.deliver <- true
			c.exits(0)

			require.Greater(t, c.workers[victim].steps()[0], 1400)
			printed := dead.steps()
			for _, w := range c.workers {
				require.True(t, slices.IsSorted(w.steps()), "the model was rolled back")
				printed = append(printed, w.steps()...)
			}
			slices.Sort(printed)
			require.Equal(t, slices.Compact(slices.Clone(printed)), printed)
			for _, ps := range c.ps {
				ps.says("global_step=3000 batches_applied=3000 ")
			}
		})
	}
}

func TestAWideModelCrossesTheWireInChunks(t *testing.T) {
	t.Parallel()
	job, saved := small()+" --hidden 2048 --steps 20", scratch(t, "weights")
	start(t, "launch", job, "--save", saved).exits(0)
	requireSameFile(t, alone(t, job), saved)
}

func TestThreadsChangeNoBit(t *testing.T) {
	t.Parallel()
	job := small() + " --hidden 301,130 --batch-size 129 --steps 30"
	requireSameFile(t, alone(t, job, "--threads 1"), alone(t, job, "--threads 2"))
}

func TestInitContinuesFromSavedWeights(t *testing.T) {
	t.Parallel()
	trained, a, b := alone(t, small(), "--steps 500"), scratch(t, "a"), scratch(t, "b")
	start(t, small(), "--steps 1 --report", a).exits(0)
	start(t, "launch --ps 2", small(), "--steps 1 --init", trained, "--report", b).exits(0)
	require.Less(t, readReport(t, a).TestAccuracy, 0.3)
	require.Greater(t, readReport(t, b).TestAccuracy, 0.6)
}

func TestASeparateChiefAndAnEvaluator(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1)
	job := small() + " --sync --steps 400 --chief-host localhost"
	saved, chiefs, evaluators := scratch(t, "weights"), scratch(t, "chief"), scratch(t, "evaluator")
	halfway := c.trap(pushed(0, -1, 400))
	c.train(job, "--save", scratch(t, "missing/only-the-chief-saves")).workers[0].says("waiting for the chief, localhost")
	chief := start(t, c.hosts, job, "--job chief --save", saved, "--report", chiefs)
	c.await(halfway)
	evaluator := start(t, c.hosts, job, "--job evaluator --eval-secs 0.05 --report", evaluators)
	eventually(t, "two live scores", func() bool { return strings.Count(evaluator.stderr.String(), "scored") >= 2 })
	halfway.deliver <- true
	c.exits(0)
	require.NotEmpty(t, chief.exits(0).steps())
	evaluator.exits(0).says("scored global_step=400 ")
	require.Equal(t, readReport(t, chiefs).TestAccuracy, readReport(t, evaluators).TestAccuracy)
	requireSameFile(t, alone(t, small(), "--steps 400 --replicas 2"), saved)
}

func TestAFinishedPSWaitsForAListedWorkerAndRefusesANewJob(t *testing.T) {
	t.Parallel()
	hosts := "--worker-hosts a,b --ps-hosts " + freeAddress()
	ps := start(t, hosts, "--job ps")
	job := hosts + " --job worker --steps 5 " + small()
	start(t, job).exits(0)
	start(t, job).fails(1, "it has finished its job")
	require.True(t, ps.running())
	require.Empty(t, start(t, job, "--index 1").exits(0).steps())
	ps.exits(0)
}

func TestLaunchLeavesNoProcessBehind(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			if signal == syscall.SIGKILL && settings["GOOS"] != "linux" {
				t.Skip("only Linux ends the children of a killed process")
			}
			t.Parallel()
			dir := scratch(t, "checkpoints")
			p := start(t, "launch --ps 2 --workers=2", small(), "--steps 100000000 --checkpoint-dir", dir).reaches(100)
			eventually(t, "both workers", func() bool { return strings.Contains(p.stdout.String(), "\n[worker 1] step: ") })
			// Only these processes have this test's folder among their arguments.
			count := func() int {
				listed, _ := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
				return strings.Count(string(listed), dir)
			}
			require.Equal(t, 5, count())
			p.signal(signal)
			eventually(t, "every process to end", func() bool { return count() == 0 })
			if signal == syscall.SIGINT {
				p.exits(130)
				require.GreaterOrEqual(t, newestStep(t, dir), 100)
			}
		})
	}
}
