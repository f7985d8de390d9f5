package engine

import (
	"bytes"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/sampler"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/training"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

const tableName = "layers.0.weight"

func intsOf(values []int32, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
}

func tableModel(rows, width, classes int) Model {
	return func(net *nn.Net, ids, y *G.Node) (*G.Node, *G.Node, error) {
		logits := nn.Sequence(net.Table(rows, width, 0.5), net.Flatten, net.Tanh, net.Dense(classes))(ids)
		return logits, net.CrossEntropy(logits, y), nil
	}
}

// idData has three ids in an example, of which the first gives the label, though not always.
func idData(t testing.TB, examples, rows int, seed uint64) (*tensor.Dense, datasets.Source) {
	random := rand.New(rand.NewPCG(seed, 0))
	ids := make([]int32, 3*examples)
	for i := range ids {
		ids[i] = int32(math.Pow(float64(rows), random.Float64())) - 1
	}
	labels := make([]int32, examples)
	for i := range labels {
		labels[i] = (ids[3*i] + random.Int32N(5)/4) % 4
	}
	inputs := intsOf(ids, examples, 3)
	source, err := datasets.FromNamedTensors(map[string]*tensor.Dense{"ids": inputs}, intsOf(labels, examples))
	require.NoError(t, err)
	return inputs, source
}

// tableJob has a table of several pages, few of whose rows are made.
func tableJob(t testing.TB) Job {
	j := smallJob(t)
	j.Model = tableModel(70_000, 8, 4)
	_, j.Data.Train = idData(t, 2000, 70_000, 1)
	_, j.Data.Test = idData(t, 300, 70_000, 2)
	j.Optimizer = optim.Optimizer{Rule: optim.Adam, LearningRate: 0.05}
	j.BatchSize = 100
	j.Steps = 40
	j.Save = filepath.Join(t.TempDir(), "saved")
	return j
}

func savedBytes(t *testing.T, j Job) []byte {
	train(t, j)
	raw, err := os.ReadFile(j.Save)
	require.NoError(t, err)
	return raw
}

func allRows(t *testing.T, model *Trained, name string, count int) []float32 {
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = int32(i)
	}
	rows, err := model.Rows(name, ids)
	require.NoError(t, err)
	return rows.Float32s()
}

// goldenTableJob trains on the batches of scripts/peers/golden_table.py, from its weights.
func goldenTableJob(t *testing.T, file *weights.File) Job {
	j := smallJob(t)
	j.Model = tableModel(40, 5, 4)
	j.BatchSize, j.Steps = 8, 5
	inOrder, _ := tensorIn[int32](t, file, "ids")
	labelsInOrder, _ := tensorIn[int32](t, file, "y")
	ids, labels := make([]int32, 40*3), make([]int32, 40)
	places := make([]int32, 40)
	sampler.Sampler{Seed: j.Seed, Len: 40}.Rows(0, places)
	for i, place := range places {
		copy(ids[3*place:], inOrder[3*i:][:3])
		labels[place] = labelsInOrder[i]
	}
	source, err := datasets.FromNamedTensors(map[string]*tensor.Dense{"ids": intsOf(ids, 40, 3)}, intsOf(labels, 40))
	require.NoError(t, err)
	j.Data = datasets.Data{Train: source}

	start := weights.Contents{Tensors: map[string]weights.Tensor{}}
	for _, name := range []string{tableName, "layers.1.weight", "layers.1.bias"} {
		var w weights.Tensor
		w.Values, w.Weight.Shape = tensorIn[float32](t, file, "init."+name)
		start.Tensors[name] = w
	}
	j.Init = filepath.Join(t.TempDir(), "start")
	require.NoError(t, start.Write(j.Init))
	return j
}

func TestSparseOptimizersMatchPyTorch(t *testing.T) {
	file, err := weights.Read("testdata/table.safetensors")
	require.NoError(t, err)
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		for name, optimizer := range map[string]optim.Optimizer{
			"sgd":     {LearningRate: 0.5},
			"clip":    {LearningRate: 0.5, ClipNorm: 0.3},
			"adagrad": {Rule: optim.Adagrad, LearningRate: 0.05},
			"adam":    {Rule: optim.Adam, LearningRate: 0.01},
		} {
			j := goldenTableJob(t, file)
			j.Device = device
			j.Optimizer = optimizer
			if name == "adam" {
				j.Groups = []optim.Group{{Variables: []string{tableName}, LearningRate: 0.03}}
			}
			var losses []float32
			j.Hooks = []Hook{{AfterStep: func(r *Run, _ Step) error {
				losses = append(losses, r.Loss())
				return nil
			}}}
			model := train(t, j).Model
			want, _ := tensorIn[float32](t, file, name+".losses")
			requireClose(t, want, losses, 2e-6, name)
			want, _ = tensorIn[float32](t, file, name+".after5."+tableName)
			requireClose(t, want, allRows(t, model, tableName, 40), 5e-6, name)
			require.Len(t, model.Weights(), 2)
			for weight, got := range model.Weights() {
				want, _ := tensorIn[float32](t, file, name+".after5."+weight)
				requireClose(t, want, got.Float32s(), 5e-6, name+" "+weight)
			}
		}
	})
}

func TestATableGivesTheSameAnswersFromMemoryAFileAndACheckpoint(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := tableJob(t)
		j.Device = device
		j.Checkpoints.Dir = t.TempDir()
		result := train(t, j)
		require.Greater(t, result.Test.Accuracy, 0.4, "chance is a quarter")
		inputs, _ := idData(t, 200, 70_000, 3)
		want, err := result.Model.Predict(t.Context(), inputs)
		require.NoError(t, err)
		require.NoError(t, result.Model.Close())
		for _, path := range []string{j.Save, j.Checkpoints.Dir} {
			loaded, err := Load(path, device)
			require.NoError(t, err)
			got, err := loaded.Predict(t.Context(), inputs)
			require.NoError(t, err)
			require.Equal(t, want.Float32s(), got.Float32s())
			require.True(t, slices.Equal(allRows(t, result.Model, tableName, 70_000), allRows(t, loaded, tableName, 70_000)))

			_, err = loaded.Predict(t.Context(), intsOf([]int32{0, 70_000, 1}, 1, 3))
			require.ErrorContains(t, err, `example 0 has the value 70000 in "ids", where the model takes 0 to 69999`)
			require.NoError(t, loaded.Close())
		}
	})
}

func TestATableResumesWithTheSameBitsOnAnyThreads(t *testing.T) {
	for _, replicas := range []int{0, 3} {
		j := tableJob(t)
		j.Replicas = replicas
		j.Device = cpu.Open(1)
		want := savedBytes(t, j)
		j.Device = cpu.Open(3)
		j.Checkpoints.Dir = t.TempDir()
		j.Hooks = []Hook{StopAtStep(17)}
		require.False(t, bytes.Equal(want, savedBytes(t, j)))
		j.Hooks = nil
		require.True(t, bytes.Equal(want, savedBytes(t, j)))
	}
}

func TestADamagedTableIsNoticed(t *testing.T) {
	j := tableJob(t)
	j.Checkpoints = Checkpoints{Dir: t.TempDir(), Steps: 20}
	want := savedBytes(t, j)
	last := filepath.Join(j.Checkpoints.Dir, "step-0000000000040.safetensors")
	raw, err := os.ReadFile(last)
	require.NoError(t, err)
	raw[len(raw)/2] ^= 1
	for _, damaged := range [][]byte{raw, raw[:len(raw)/2], append(make([]byte, 16), raw[16:]...)} {
		require.NoError(t, os.WriteFile(last, damaged, 0o666))
		_, err = Load(last, nil)
		require.ErrorIs(t, err, weights.ErrDamaged)
		log := logInto(&j)
		require.True(t, bytes.Equal(want, savedBytes(t, j)))
		require.Contains(t, log.String(), "skipping a damaged checkpoint")
	}
}

// twoTables has no dense weight. It looks slices of one input up in two tables, and one twice.
func twoTables(embed func(net *nn.Net, rows, width int) nn.Layer) Model {
	return func(net *nn.Net, ids, y *G.Node) (*G.Node, *G.Node, error) {
		first, others := embed(net, 50, 4), embed(net, 50, 4)
		column := func(i int) *G.Node { return net.Slice(1, i, i+1)(ids) }
		product := G.Must(G.HadamardProd(net.Flatten(others(column(1))), net.Flatten(others(column(2)))))
		logits := G.Must(G.Add(net.Flatten(first(column(0))), product))
		return logits, net.CrossEntropy(logits, y), nil
	}
}

func TestTablesAloneTrainAsEmbeddingsDo(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		j := tableJob(t)
		j.Device = device
		_, j.Data.Train = idData(t, 500, 50, 1)
		_, j.Data.Test = idData(t, 100, 50, 2)
		j.Optimizer = optim.Optimizer{Rule: optim.Adagrad, LearningRate: 0.2}
		j.Replicas, j.Steps = 2, 6
		j.Model = twoTables((*nn.Net).Embedding)
		j.Hooks = []Hook{StopAtStep(0)}
		train(t, j)
		j.Init, j.Save, j.Hooks = j.Save, "", nil
		want := train(t, j)

		j.Model = twoTables(func(net *nn.Net, rows, width int) nn.Layer { return net.Table(rows, width, 1) })
		j.Checkpoints.Dir = t.TempDir()
		got := train(t, j)
		for name, values := range want.Model.Weights() {
			require.Equal(t, values.Float32s(), allRows(t, got.Model, name, 50))
		}
		require.Equal(t, want.FullTest, got.FullTest)
		require.Equal(t, want.FullTest, train(t, j).FullTest, "after resuming")
	})
}

func TestRowsStartWithTheirSigmaAndFollowFromTheSeed(t *testing.T) {
	j := tableJob(t)
	j.Hooks = []Hook{StopAtStep(0)}
	values := allRows(t, train(t, j).Model, tableName, 70_000)
	var sum, squares float64
	for _, v := range values {
		sum += float64(v)
		squares += float64(v * v)
	}
	require.InDelta(t, 0, sum/float64(len(values)), 0.003)
	require.InDelta(t, 0.5, math.Sqrt(squares/float64(len(values))), 0.003)
	j.Seed++
	require.NotEqual(t, values[:8], allRows(t, train(t, j).Model, tableName, 1))
}

func TestATableCanBeLoadedFrozenOrSkipped(t *testing.T) {
	j := tableJob(t)
	j.Checkpoints.Dir = t.TempDir()
	trained := allRows(t, train(t, j).Model, tableName, 100)
	for _, init := range []string{j.Save, j.Checkpoints.Dir} {
		next := tableJob(t)
		next.Init = init
		next.Freeze = []string{tableName}
		next.InitSkip = []string{"layers.1.*"}
		next.Optimizer = optim.Optimizer{LearningRate: 0.1, Momentum: 0.9}
		log := logInto(&next)
		require.Equal(t, trained, allRows(t, train(t, next).Model, tableName, 100))
		require.Contains(t, log.String(), `"loaded from the starting weights" count=1 names=layers.0.weight`)

		next = tableJob(t)
		next.Init = init
		next.Model = tableModel(80_000, 8, 4)
		_, err := Train(t.Context(), next)
		require.ErrorContains(t, err, "layers.0.weight has shape [70000 8], but the model needs [80000 8]")
		next.InitSkip = []string{tableName}
		train(t, next)
	}
}

func TestANewRunTakesTheSameTableFromACheckpointAsFromSavedWeights(t *testing.T) {
	j := tableJob(t)
	j.Checkpoints.Dir = t.TempDir()
	train(t, j)
	for _, seed := range []uint64{j.Seed, j.Seed + 1} {
		next := tableJob(t)
		next.Seed = seed
		next.Init = j.Save
		next.Checkpoints.Dir = t.TempDir()
		want := savedBytes(t, next)
		first, err := os.Stat(filepath.Join(next.Checkpoints.Dir, "step-0000000000000.safetensors"))
		require.NoError(t, err)
		require.Equal(t, seed == j.Seed, first.Size() < int64(len(want)), "the rows that a seed gives need not be stored")

		next.Init = j.Checkpoints.Dir
		next.Checkpoints.Dir = ""
		require.True(t, bytes.Equal(want, savedBytes(t, next)))
	}
}

func TestPatienceEndsWithTheBestTable(t *testing.T) {
	j := tableJob(t)
	j.Steps = 400
	j.Data.Validation = j.Data.Test
	j.Best = Best{Every: 5, Patience: 3}
	j.Checkpoints.Dir = t.TempDir()
	result := train(t, j)
	require.Equal(t, result.BestStep+15, result.GlobalStep)
	best := savedBytes(t, j) // This resumes, and finds the best weights in the folder.

	j.Best, j.Checkpoints = Best{}, Checkpoints{}
	j.Hooks = []Hook{StopAtStep(result.BestStep)}
	require.Equal(t, result.FullTest, train(t, j).FullTest)
	require.True(t, bytes.Equal(best, savedBytes(t, j)))
}

func TestAHookReadsATableOnlyUntilItReturns(t *testing.T) {
	j := tableJob(t)
	var kept *Trained
	var last []float32
	j.Hooks = []Hook{{AfterStep: func(r *Run, _ Step) (err error) {
		kept, err = r.Model()
		last = allRows(t, kept, tableName, 10)
		return err
	}}}
	require.Equal(t, allRows(t, train(t, j).Model, tableName, 10), last)
	_, err := kept.Rows(tableName, []int32{0})
	require.ErrorIs(t, err, errLoanEnded)
}

func TestWhatATableCannotDoIsRefusedByName(t *testing.T) {
	constantIDs := func(net *nn.Net, ids, y *G.Node) (*G.Node, *G.Node, error) {
		constant := G.NewMatrix(ids.Graph(), tensor.Int, G.WithName("fixed"), G.WithShape(100, 3), G.WithInit(G.Zeroes()))
		return tableModel(70_000, 8, 4)(net, net.Concat(1, ids, constant), y)
	}
	for want, spoil := range map[string]func(*Job){
		"cannot have momentum":            func(j *Job) { j.Optimizer = optim.Optimizer{LearningRate: 1, Momentum: 0.9} },
		"cannot have the rmsprop":         func(j *Job) { j.Optimizer.Rule = optim.RMSprop },
		"cannot have local steps":         func(j *Job) { j.LocalSteps = 2 },
		"cannot have compression":         func(j *Job) { j.Compression = optim.BF16 },
		"must have 1 to 2147483647 rows":  func(j *Job) { j.Model = tableModel(1<<31, 8, 4) },
		"over the parameter servers":      func(j *Job) { j.Model = tableModel(1<<31-1, 4096, 4) },
		"must come from the data":         func(j *Job) { j.Model = constantIDs },
		"where the model takes 0 to 9999": func(j *Job) { j.Model = tableModel(10_000, 8, 4) },
	} {
		j := tableJob(t)
		j.Logger = slog.New(slog.DiscardHandler)
		spoil(&j)
		_, err := Train(t.Context(), j)
		require.ErrorContains(t, err, want)
	}
}

func TestATableThatOverflowsEndsTheJob(t *testing.T) {
	j := tableJob(t)
	j.Optimizer = optim.Optimizer{LearningRate: 0.1}
	j.Groups = []optim.Group{{Variables: []string{tableName}, LearningRate: 1e30, WeightDecay: 1e30}}
	_, err := Train(t.Context(), j)
	require.ErrorIs(t, err, training.ErrDiverged)
	require.ErrorContains(t, err, "update 1 of the table layers.0.weight")
}
