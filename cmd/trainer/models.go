package main

import (
	"log/slog"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
)

// The values of --model.
const (
	mlp    = "mlp"
	lenet5 = "lenet5"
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
	convolutions  bool  // LeNet-5's two convolutions come first
	widths        []int // of the hidden dense layers
	activation    activation
	dropout       float64
	clippedLoss   bool
	smoothing     float64
	embeddingSize int

	// These depend on the data.
	regression    bool
	embeddingRows int // zero unless a table has embedded columns
}

func readNetwork(r *flags.Reader) network {
	var n network
	n.widths = slices.DeleteFunc(hiddenFlag.Get(r), func(width int) bool { return width == 0 })
	n.convolutions = modelFlag.Get(r) == lenet5
	if n.convolutions && !hiddenFlag.Given(r) {
		n.widths = []int{120, 84}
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
	n.regression = data.Target != nil
	_, n.embeddingRows = data.Table.Embedding()
	if n.convolutions && len(data.Input) != 3 {
		r.Fail("--model lenet5 is for images, but the data is rows of %d features", data.Input[0])
	}
	if n.regression && n.smoothing > 0 {
		r.Fail("--label-smoothing is for classes, and this is a regression; see --task")
	}
	if n.regression && lossFlag.Given(r) {
		r.Fail("--loss is for classes, and a regression uses the mean squared error; see --task")
	}
	if n.embeddingRows == 0 && embeddingSizeFlag.Given(r) {
		slog.Warn("--embedding-size has no effect, since no column has enough categories to be embedded")
	}
}

// embeddingScale makes embeddings start small. At full size they would be noise by which
// the network could learn the rows by heart.
const embeddingScale = 0.25

// build is an engine.Model.
func (n network) build(net *nn.Net, x, y *gorgonia.Node) (output, loss *gorgonia.Node, err error) {
	activate := func(x *gorgonia.Node) *gorgonia.Node { return n.activation(net, x) }
	if n.convolutions {
		x = nn.Sequence(
			net.Conv2D(6, 5, 1, 2), activate, net.MaxPool2D(2, 2),
			net.Conv2D(16, 5, 1, 0), activate, net.MaxPool2D(2, 2))(x)
	}
	x = net.Flatten(x)
	if n.embeddingRows > 0 {
		embedded := net.Embedding(n.embeddingRows, n.embeddingSize)(net.Input(schema.CategoriesInput))
		scaled, err := gorgonia.Mul(net.Flatten(embedded), gorgonia.NewConstant(float32(embeddingScale)))
		if err != nil {
			return nil, nil, err
		}
		if x.Dtype() == tensor.Float32 {
			scaled = net.Concat(1, x, scaled)
		}
		x = scaled
	}
	for _, width := range n.widths {
		x = activate(net.Dense(width)(x))
		if n.dropout > 0 {
			x = net.Dropout(n.dropout)(x)
		}
	}
	output = net.Dense(y.Shape()[1])(x)
	switch {
	case n.regression:
		return output, net.MeanSquaredError(output, y), nil
	case n.clippedLoss:
		return output, net.ClippedCrossEntropy(output, y), nil
	}
	return output, net.SmoothedCrossEntropy(output, y, n.smoothing), nil
}
