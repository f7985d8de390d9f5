package main

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/flags"
)

func readModel(r *flags.Reader) engine.Model {
	var widths []int
	for _, width := range r.List("hidden") {
		widths = append(widths, int(r.ParseInt("hidden", width, 1, math.MaxInt32)))
	}
	lenet := r.OneOf("model", "mlp", "lenet5") == "lenet5"
	if lenet && !r.Given("hidden") {
		widths = []int{120, 84}
	}
	activation := r.OneOf("activation", "relu", "tanh", "sigmoid", "gelu")
	clipped := r.OneOf("loss", "cross-entropy", "clipped") == "clipped"
	dropout := r.Float("dropout")
	if dropout >= 1 {
		r.Fail("--dropout must be below 1, not %g", dropout)
	}

	return func(net *nn.Net, x, y *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
		activate := map[string]nn.Layer{"relu": net.ReLU, "tanh": net.Tanh, "sigmoid": net.Sigmoid, "gelu": net.GELU}[activation]
		if lenet {
			x = nn.Sequence(
				net.Conv2D(6, 5, 1, 2), activate, net.MaxPool2D(2, 2),
				net.Conv2D(16, 5, 1, 0), activate, net.MaxPool2D(2, 2))(x)
		}
		x = net.Flatten(x)
		for _, width := range widths {
			if x = activate(net.Dense(width)(x)); dropout > 0 {
				x = net.Dropout(dropout)(x)
			}
		}
		logits = net.Dense(y.Shape()[1])(x)
		if clipped {
			return logits, net.ClippedCrossEntropy(logits, y), nil
		}
		return logits, net.CrossEntropy(logits, y), nil
	}
}
