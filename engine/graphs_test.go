package engine

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/internal/sampler"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/support/testprocess"
	"github.com/trainer/trainer/kernels"
)

var graphSeeds = flag.Uint64("graphs", 300, "how many random graphs to check")

// A drawing builds a random graph of stock ops. One seed always gives the same
// graph, in any number type.
type drawing struct {
	*rand.Rand
	g       *G.ExprGraph
	dtype   tensor.Dtype
	weights G.Nodes
	nudge   func(weight, index int) float64 // added to the weights
	moves   []string
	// One of the moves is in wrongOnTape.
	beyondTape bool
}

func (d *drawing) tensor(values []float64, shape ...int) *tensor.Dense {
	if d.dtype == tensor.Float64 {
		return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))
	}
	single := make([]float32, len(values))
	for i, v := range values {
		single[i] = float32(v)
	}
	return tensorOf(single, shape...)
}

func (d *drawing) weight(shape ...int) *G.Node {
	values := make([]float64, tensor.Shape(shape).TotalSize())
	for i := range values {
		values[i] = float64(d.Float32()-0.5) + d.nudge(len(d.weights), i)
	}
	w := G.NewTensor(d.g, d.dtype, len(shape), G.WithShape(shape...), G.WithName(fmt.Sprint("w", len(d.weights))), G.WithValue(d.tensor(values, shape...)))
	d.weights = append(d.weights, w)
	return w
}

func (d *drawing) constant(v float64) *G.Node {
	if d.dtype == tensor.Float64 {
		return G.NewConstant(v)
	}
	return G.NewConstant(float32(v))
}

var must = G.Must

type move struct {
	name  string
	apply func(d *drawing, x *G.Node) *G.Node
}

func unaryMove(name string, f func(*G.Node) (*G.Node, error)) move {
	return move{name, func(_ *drawing, x *G.Node) *G.Node { return must(f(x)) }}
}

// positiveMove keeps f's argument between 1.5 and 2.5.
func positiveMove(name string, f func(*G.Node) (*G.Node, error)) move {
	return move{name, func(d *drawing, x *G.Node) *G.Node { return must(f(d.positive(x))) }}
}

func (d *drawing) positive(x *G.Node) *G.Node {
	return must(G.Add(must(G.Sigmoid(x)), d.constant(1.5)))
}

func binaryMove(name string, f func(a, b *G.Node) (*G.Node, error)) move {
	return move{name, func(d *drawing, x *G.Node) *G.Node { return must(f(d.positive(x), d.positive(d.weight(x.Shape()...)))) }}
}

func comparisonMove(name string, f func(a, b *G.Node, retSame bool) (*G.Node, error)) move {
	return move{name, func(d *drawing, x *G.Node) *G.Node {
		return must(G.HadamardProd(x, must(f(x, d.constant(0.123), true))))
	}}
}

func reductionMove(name string, f func(*G.Node, ...int) (*G.Node, error)) move {
	return move{name, func(d *drawing, x *G.Node) *G.Node {
		axis := d.IntN(2)
		return must(G.BroadcastSub(x, must(G.Tanh(must(f(x, axis)))), nil, []byte{byte(axis)}))
	}}
}

// Every move takes and gives a matrix with a row for each example.
var moves = []move{
	unaryMove("rectify", G.Rectify), unaryMove("tanh", G.Tanh), unaryMove("sigmoid", G.Sigmoid), unaryMove("neg", G.Neg),
	unaryMove("abs", G.Abs), unaryMove("sin", G.Sin), unaryMove("cos", G.Cos), unaryMove("softplus", G.Softplus),
	unaryMove("leaky", func(x *G.Node) (*G.Node, error) { return G.LeakyRelu(x, 0.25) }),
	positiveMove("square", G.Square), positiveMove("cube", G.Cube), positiveMove("exp", G.Exp), positiveMove("expm1", G.Expm1),
	positiveMove("log", G.Log), positiveMove("log1p", G.Log1p), positiveMove("log2", G.Log2), positiveMove("sqrt", G.Sqrt),
	positiveMove("inverse", G.Inverse), positiveMove("inverse sqrt", G.InverseSqrt),
	binaryMove("add", G.Add), binaryMove("sub", G.Sub), binaryMove("mul", G.HadamardProd), binaryMove("div", G.HadamardDiv), binaryMove("pow", G.Pow),
	comparisonMove("lt", G.Lt), comparisonMove("lte", G.Lte), comparisonMove("gt", G.Gt), comparisonMove("ne", G.Ne),
	reductionMove("sum", G.Sum), reductionMove("mean", G.Mean), reductionMove("max", G.Max),
	{"softmax", func(d *drawing, x *G.Node) *G.Node { return must(G.SoftMax(x, d.IntN(2))) }},
	{"log softmax", func(_ *drawing, x *G.Node) *G.Node { return must(G.LogSoftMax(x)) }},
	{"log sigmoid", func(_ *drawing, x *G.Node) *G.Node { return must(G.Log(must(G.Sigmoid(x)))) }},
	{"dense", func(d *drawing, x *G.Node) *G.Node {
		n := 2 + d.IntN(7)
		return must(G.BroadcastAdd(must(G.Mul(x, d.weight(x.Shape()[1], n))), d.weight(1, n), nil, []byte{0}))
	}},
	{"transposed", func(d *drawing, x *G.Node) *G.Node {
		return must(G.Transpose(must(G.Mul(must(G.Transpose(d.weight(x.Shape()[1], 2+d.IntN(7)))), must(G.Transpose(x))))))
	}},
	{"shared", func(d *drawing, x *G.Node) *G.Node {
		w := d.weight(x.Shape()[1], x.Shape()[1])
		return must(G.Add(x, must(G.Mul(must(G.Tanh(must(G.Mul(x, w)))), w))))
	}},
	{"by vector", func(d *drawing, x *G.Node) *G.Node {
		return must(G.BroadcastHadamardProd(x, must(G.Tanh(must(G.Mul(x, d.weight(x.Shape()[1]))))), nil, []byte{1}))
	}},
	{"concat", func(d *drawing, x *G.Node) *G.Node {
		return must(G.Concat(1, must(G.Tanh(x)), must(G.Mul(x, d.weight(x.Shape()[1], 2))), x))
	}},
	{"slice", func(d *drawing, x *G.Node) *G.Node {
		start := d.IntN(4)
		return must(G.Slice(must(G.Mul(x, d.weight(x.Shape()[1], 8))), nil, G.S(start, start+2+d.IntN(3))))
	}},
	{"batched product", func(d *drawing, x *G.Node) *G.Node {
		batch := x.Shape()[0]
		matrices := func(rows, columns int) *G.Node {
			return must(G.Reshape(must(G.Mul(x, d.weight(x.Shape()[1], rows*columns))), []int{batch, rows, columns}))
		}
		return must(G.Reshape(must(G.BatchedMatMul(matrices(2, 3), matrices(3, 4))), []int{batch, 8}))
	}},
	{"images", func(d *drawing, x *G.Node) *G.Node {
		batch, pad := x.Shape()[0], d.IntN(2)
		x = must(G.Reshape(must(G.Mul(x, d.weight(x.Shape()[1], 2*6*7))), []int{batch, 2, 6, 7}))
		x = must(G.Conv2d(x, d.weight(3, 2, 3, 2), []int{3, 2}, []int{pad, pad}, []int{1, 1 + d.IntN(2)}, []int{1, 1}))
		x = must(G.MaxPool2D(must(G.Tanh(x)), []int{2, 2}, []int{0, 0}, []int{2, 1}))
		return must(G.Reshape(x, []int{batch, x.Shape().TotalSize() / batch}))
	}},
}

// wrongOnTape lists the moves whose gradient Gorgonia's own machine gets wrong.
var wrongOnTape = []string{"inverse sqrt", "log2"}

func draw(seed uint64, x *G.Node, nudge func(weight, index int) float64) (d *drawing, output, loss *G.Node) {
	d = &drawing{Rand: rand.New(rand.NewPCG(seed, 0)), g: x.Graph(), dtype: x.Dtype(), nudge: nudge}
	output = must(G.Mul(x, d.weight(x.Shape()[1], 2+d.IntN(5))))
	for range 1 + d.IntN(5) {
		m := moves[d.IntN(len(moves))]
		output, d.moves = m.apply(d, output), append(d.moves, m.name)
		d.beyondTape = d.beyondTape || slices.Contains(wrongOnTape, m.name)
	}
	return d, output, must(G.Mean(must(G.Sin(must(G.HadamardProd(output, d.weight(output.Shape()...)))))))
}

func unnudged(int, int) float64 { return 0 }

// onTape returns the loss that Gorgonia's own machine computes in float64 and, if asked, its gradient.
func onTape(t *testing.T, seed uint64, batch []float64, nudge func(int, int) float64, differentiate bool) (value float64, grads []float64) {
	g := G.NewGraph()
	x := G.NewMatrix(g, tensor.Float64, G.WithShape(len(batch)/5, 5), G.WithName("x"))
	require.NoError(t, G.Let(x, tensor.New(tensor.WithShape(len(batch)/5, 5), tensor.WithBacking(slices.Clone(batch)))))
	d, _, loss := draw(seed, x, nudge)
	var derived G.Nodes
	if differentiate {
		var err error
		derived, err = G.Grad(loss, d.weights...)
		require.NoError(t, err)
	}
	values := make([]G.Value, 1+len(derived))
	for i, n := range append(G.Nodes{loss}, derived...) {
		G.Read(n, &values[i])
	}
	machine := G.NewTapeMachine(g)
	require.NoError(t, machine.RunAll())
	require.NoError(t, machine.Close())
	for _, v := range values[1:] {
		grads = append(grads, v.(*tensor.Dense).Materialize().Data().([]float64)...)
	}
	return values[0].Data().(float64), grads
}

// firstStep returns the loss and the flat gradient that the engine computes for batch 0.
func firstStep(t *testing.T, j Job) (loss float32, grad []float32, model *Trained) {
	t.Helper()
	j.Steps, j.Logger, j.Optimizer = 1, quiet, optim.Optimizer{LearningRate: 1e-30}
	j.Hooks = []Hook{{AfterStep: func(r *Run, s Step) error {
		flat, err := r.setup.executor.Gradient()
		loss, grad = r.Loss(), slices.Clone(flat)
		return err
	}}}
	model = train(t, j).Model
	return loss, grad, model
}

func TestRandomGraphsMatchTapeMachineAndFiniteDifferences(t *testing.T) {
	testprocess.NotForRaces(t)
	const n = 4
	inputs, _, data := points(t, n)
	rows, batch := make([]int32, n), []float64{}
	sampler.Sampler{Len: n}.Rows(0, rows)
	for _, row := range rows {
		for _, v := range inputs.Float32s()[5*row:][:5] {
			batch = append(batch, float64(v))
		}
	}
	onEachDevice(t, func(t *testing.T, device kernels.Device) {
		seen := map[string]bool{}
		for seed := range *graphSeeds {
			var d *drawing
			loss, grad, _ := firstStep(t, Job{Data: datasets.Data{Train: data}, BatchSize: n, Device: device,
				Model: func(_ *nn.Net, x, _ *G.Node) (output, loss *G.Node, err error) {
					drawn, output, loss := draw(seed, x, unnudged)
					if x.Shape()[0] == n {
						d = drawn
					}
					return output, loss, nil
				}})
			what := fmt.Sprintf("seed %d %q", seed, d.moves)
			for _, name := range d.moves {
				seen[name] = true
			}
			want, _ := onTape(t, seed, batch, unnudged, false)
			require.InDelta(t, want, loss, 1e-5, what)

			// The slope along a random direction checks every weight at once.
			direction := func(weight, index int) float64 { return math.Sin(float64(1000*weight + 7*index + 1)) }
			slope, size, at := 0.0, 0.0, 0
			for weight, w := range d.weights {
				for index := range w.Shape().TotalSize() {
					term := float64(grad[at]) * direction(weight, index)
					slope, size, at = slope+term, size+math.Abs(term), at+1
				}
			}
			const h = 1e-7
			above, _ := onTape(t, seed, batch, func(w, i int) float64 { return h * direction(w, i) }, false)
			below, _ := onTape(t, seed, batch, func(w, i int) float64 { return -h * direction(w, i) }, false)
			require.InDelta(t, (above-below)/(2*h), slope, 1e-6+1e-4*size, what)

			if !d.beyondTape {
				_, derived := onTape(t, seed, batch, unnudged, true)
				require.InDeltaSlice(t, derived, grad, 1e-6+1e-4*max(slices.Max(derived), -slices.Min(derived)), what)
			}
		}
		require.Len(t, seen, len(moves))
	})
}
