//go:build unix

package e2e

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/formats/weights"
)

const (
	twoInputsResults = root + "/engine/testdata/two_inputs/results.safetensors"
	twoInputsStart   = root + "/engine/testdata/two_inputs/start.safetensors"
)

var twoInputsProgram = sync.OnceValue(func() string {
	path := filepath.Join(filepath.Dir(program), "twoinputs")
	build := exec.Command("go", "build", fmt.Sprint("-race=", settings["-race"] == "true"), "-tags="+settings["-tags"], "-o", path, "./testdata/twoinputs")
	build.Stderr = os.Stderr
	must(build.Run())
	return path
})

func startTwoInputs(t *testing.T, args ...string) *process {
	words := strings.Fields("--threads 1 --log-every 1 --golden " + twoInputsResults + " " + strings.Join(args, " "))
	return startCommand(t, exec.Command(twoInputsProgram(), words...))
}

// trainTwoInputs gives the starting weights to the chief alone. So the other workers can have
// the frozen layer only from the parameter servers, which are the stock command.
func (c *cluster) trainTwoInputs(args ...string) {
	for i := range c.workers {
		node := fmt.Sprint(c.hosts, " --job worker --index ", i)
		if i == 0 {
			node += " --init " + twoInputsStart
		}
		c.workers[i] = startTwoInputs(c.t, node, strings.Join(args, " "))
	}
}

func valuesIn[T float32 | int32](t *testing.T, path, name string) []T {
	file, err := weights.Read(path)
	require.NoError(t, err)
	view, ok := file.Tensor(name)
	require.True(t, ok, name)
	values := make([]T, view.DataLen()/4)
	_, err = binary.Decode(view.Data(), binary.LittleEndian, values)
	require.NoError(t, err)
	return values
}

func TestTwoInputsMatchPyTorchThroughTwoPS(t *testing.T) {
	fullSize(t)
	t.Parallel()
	matchPyTorchThroughTwoPS(t, "--cuda -1")
}

// Every batch is the whole data, so the mean of a step's two batches is PyTorch's one.
func matchPyTorchThroughTwoPS(t *testing.T, device string) {
	const tolerance = 5e-6
	job := device + " --batch-size 12 --replicas 2 --learning-rate 0.1 --momentum 0.9 --weight-decay 0.01"
	dir := scratch(t, "checkpoints")
	trainTo := func(step int) string {
		c := newCluster(t, 2, 2)
		c.trainTwoInputs(job, fmt.Sprint("--steps ", step, " --checkpoint-dir ", dir))
		c.exits(0)
		require.NotEmpty(t, c.workers[1].steps())
		return filepath.Join(dir, fmt.Sprintf("step-%013d.safetensors", step))
	}
	results, err := weights.Read(twoInputsResults)
	require.NoError(t, err)

	// After one step the momentum is the gradient, plus any weight decay.
	first := trainTo(1)
	last := trainTo(5)
	compared := 0
	for _, key := range results.Names() {
		kind, name, _ := strings.Cut(key, ".")
		var got []float32
		switch kind {
		case "grad":
			got = valuesIn[float32](t, first, "optimizer.momentum_buffer."+name)
			if strings.HasSuffix(name, ".weight") {
				for i, start := range valuesIn[float32](t, twoInputsStart, name) {
					got[i] -= 0.01 * start
				}
			}
		case "after5":
			got = valuesIn[float32](t, last, name)
		default:
			continue
		}
		require.InDeltaSlice(t, valuesIn[float32](t, twoInputsResults, key), got, tolerance, key)
		compared++
	}
	require.Equal(t, 7+11, compared)

	model, err := engine.Load(last, nil)
	require.NoError(t, err)
	outputs, err := model.PredictNamed(t.Context(), map[string]*tensor.Dense{
		"ids":     tensor.New(tensor.WithShape(12, 3), tensor.WithBacking(valuesIn[int32](t, twoInputsResults, "ids"))),
		"numbers": tensor.New(tensor.WithShape(12, 4), tensor.WithBacking(valuesIn[float32](t, twoInputsResults, "numbers"))),
	})
	require.NoError(t, err)
	require.InDeltaSlice(t, valuesIn[float32](t, twoInputsResults, "outputs_after5"), outputs.Float32s(), tolerance)
}

func TestTwoInputsEndWithOneProcesssBitsWhenEachNodeIsKilled(t *testing.T) {
	t.Parallel()
	killEachNodeOfTwoInputs(t, "--cuda -1")
}

func killEachNodeOfTwoInputs(t *testing.T, device string) {
	job := device + " --batch-size 5 --replicas 3 --steps 110 --optimizer adamw --learning-rate 0.01 --weight-decay 0.1 --schedule cosine"
	job += " --clip-norm 0.5"
	want, saved := scratch(t, "alone"), scratch(t, "cluster")
	startTwoInputs(t, job, "--init", twoInputsStart, "--save", want).exits(0)

	c := newCluster(t, 2, 3)
	victims := []**process{&c.workers[1], &c.ps[0], &c.workers[0], &c.ps[1], &c.workers[2]}
	var traps []*trap
	for i := range victims {
		traps = append(traps, c.trap(pushed(i%2, -1, int64(50+60*i))))
	}
	c.trainTwoInputs(job, "--checkpoint-steps 7 --checkpoint-dir", scratch(t, "checkpoints"), "--save", saved)
	for i, victim := range victims {
		// The held gradient stops its step, so the kill lands in the middle of training.
		c.await(traps[i])
		(*victim).kill()
		traps[i].deliver <- true
		*victim = (*victim).again()
	}
	c.exits(0)
	requireSameFile(t, want, saved)
}

func TestTwoInputsTrainAsynchronouslyAndAnEvaluatorScoresThem(t *testing.T) {
	fullSize(t)
	t.Parallel()
	job := "--cuda -1 --batch-size 6 --steps 400 --optimizer adam --learning-rate 0.01"
	saved := scratch(t, "weights")
	c := newCluster(t, 2, 2)
	evaluating := c.trap(func(s sighting) bool { return s.Status != nil && s.shard == 0 && s.worker == -1 })
	evaluator := startTwoInputs(t, c.hosts, job, "--job evaluator")
	c.await(evaluating)
	evaluating.deliver <- true
	c.trainTwoInputs(job, "--save", saved)
	c.exits(0)
	evaluator.exits(0).says("global_step=400 test_accuracy=1")
	c.workers[0].says("global_step=400 test_accuracy=1")
	require.Equal(t, valuesIn[float32](t, twoInputsStart, "layers.1.weight"), valuesIn[float32](t, saved, "layers.1.weight"))
}
