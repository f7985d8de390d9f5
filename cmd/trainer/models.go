package main

import (
	"log/slog"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/compiler/trace"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/plan"
)

// The values of --model.
const (
	mlp      = "mlp"
	lenet5   = "lenet5"
	resnet20 = "resnet20"
)

// The values of --loss.
const (
	crossEntropy        = "cross-entropy"
	clippedCrossEntropy = "clipped"
)

// An activation is one of nn.Net's methods.
type activation func(*nn.Net, *gorgonia.Node) *gorgonia.Node

// activations has the values of --activation, in the order that help lists them.
var activations = []struct {
	name  string
	apply activation
}{
	{"relu", (*nn.Net).ReLU},
	{"tanh", (*nn.Net).Tanh},
	{"sigmoid", (*nn.Net).Sigmoid},
	{"gelu", (*nn.Net).GELU},
}

func activationNames() []string {
	var names []string
	for _, a := range activations {
		names = append(names, a.name)
	}
	return names
}

// A network describes one of the built-in models.
type network struct {
	factorized    bool  // It is a factorization machine, and has no layers.
	convolutions  bool  // LeNet-5's two convolutions come first
	residual      bool  // It is ResNet-20, and has no hidden dense layers.
	widths        []int // of the hidden dense layers
	activation    activation
	dropout       float64
	clippedLoss   bool
	smoothing     float64
	embeddingSize int

	// These depend on the data.
	target        *schema.Target // nil for classes
	hasNumbers    bool           // The data has a float32 input.
	hashed        bool
	embeddingRows int // zero unless a table has embedded columns
}

func readNetwork(r *flags.Reader) network {
	var n network
	n.widths = slices.DeleteFunc(hiddenFlag.Get(r), func(width int) bool { return width == 0 })
	n.convolutions = modelFlag.Get(r) == lenet5
	if n.convolutions && !hiddenFlag.Given(r) {
		n.widths = []int{120, 84}
	}
	n.factorized = modelFlag.Get(r) == fm
	if n.factorized && asksForLayers(r) {
		r.Fail("--model fm has no hidden layers, so leave --hidden and --activation out")
	}
	n.residual = modelFlag.Get(r) == resnet20
	if n.residual && (hiddenFlag.Given(r) || dropoutFlag.Given(r)) {
		r.Fail("--hidden and --dropout are for hidden dense layers, and --model resnet20 has none")
	}
	activationName := activationFlag.Get(r)
	for _, a := range activations {
		if a.name == activationName {
			n.activation = a.apply
		}
	}
	n.clippedLoss = lossFlag.Get(r) == clippedCrossEntropy
	n.smoothing = labelSmoothingFlag.Get(r)
	if n.clippedLoss && n.smoothing > 0 {
		r.Fail("--label-smoothing is for the cross-entropy, and not for --loss clipped")
	}
	n.dropout = dropoutFlag.Get(r)
	n.embeddingSize = embeddingSizeFlag.Get(r)
	return n
}

// fitTo completes the network, and refuses flags that do not suit the data.
func (n *network) fitTo(r *flags.Reader, data *schema.Schema) {
	n.target = data.Target
	n.hasNumbers = data.Input[0] > 0
	n.hashed = data.Table.Buckets() > 0
	_, n.embeddingRows = data.Table.Embedding()
	if (n.convolutions || n.residual) && len(data.Input) != 3 {
		r.Fail("--model %s is for images, but the data is rows of %d features", modelFlag.Get(r), data.Input[0])
	}
	if n.target != nil && n.smoothing > 0 {
		r.Fail("--label-smoothing is for classes, and this is a regression; see --task")
	}
	if n.target != nil && lossFlag.Given(r) {
		r.Fail("--loss is for classes, and a regression uses the mean squared error; see --task")
	}
	if n.factorized && len(data.Input) != 1 {
		r.Fail("--model fm is for tables, but the data is images")
	}
	if !n.factorized && n.embeddingRows == 0 && embeddingSizeFlag.Given(r) {
		slog.Warn("--embedding-size has no effect, since no column has enough categories to be embedded")
	}
}

// build is an engine.Model.
func (n network) build(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
	if n.factorized {
		output = n.factorize(net, x, y.Shape()[1])
	} else {
		output = n.layers(net, x, y.Shape()[1])
	}
	switch {
	case n.target != nil && n.target.Range != nil:
		output = keepInRange(net, output, n.target)
		return output, net.MeanSquaredError(output, y), nil
	case n.target != nil:
		return output, net.MeanSquaredError(output, y), nil
	case n.clippedLoss:
		return output, net.ClippedCrossEntropy(output, y), nil
	}
	return output, net.SmoothedCrossEntropy(output, y, n.smoothing), nil
}

// layers returns that many outputs for each example.
func (n network) layers(net *nn.Net, x *gorgonia.Node, outputs int) *gorgonia.Node {
	activate := func(x *gorgonia.Node) *gorgonia.Node { return n.activation(net, x) }
	if n.residual {
		return net.Scope(resNetHead).Dense(outputs)(resNet(net, activate)(x))
	}
	if n.convolutions {
		x = nn.Sequence(
			net.Conv2D(6, 5, 1, 2), activate, net.MaxPool2D(2, 2),
			net.Conv2D(16, 5, 1, 0), activate, net.MaxPool2D(2, 2))(x)
	}
	switch {
	case n.embeddingRows == 0:
		x = net.Flatten(x)
	case n.hasNumbers:
		x = net.Concat(1, x, n.embed(net))
	default:
		x = n.embed(net)
	}
	for _, width := range n.widths {
		x = activate(net.Dense(width)(x))
		if n.dropout > 0 {
			x = net.Dropout(n.dropout)(x)
		}
	}
	return net.Dense(outputs)(x)
}

// Embeddings start small. At full size they would be noise by which the network could learn
// the rows by heart.
const (
	embeddingScale = 0.25
	hashedSigma    = 0.01
)

// embed returns the embeddings of an example's ids, end to end.
func (n network) embed(net *nn.Net) *gorgonia.Node {
	ids := net.Input(schema.CategoriesInput)
	if n.hashed {
		return net.Flatten(net.Table(n.embeddingRows, n.embeddingSize, hashedSigma)(ids))
	}
	embedded := net.Flatten(net.Embedding(n.embeddingRows, n.embeddingSize)(ids))
	return (*trace.Builder)(net).Map(plan.Mul, embedded, trace.Constant(embeddingScale))
}
