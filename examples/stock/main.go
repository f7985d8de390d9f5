// Command stock trains an MNIST classifier that is written only with Gorgonia's own ops.
package main

import (
	"github.com/urfave/cli/v2"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
)

// A graph is an ordinary Gorgonia program's model, which knows nothing of trainer.
type graph struct {
	x, y, probabilities, cost *G.Node
	learnables                G.Nodes
}

func newGraph(batch int) *graph {
	g := G.NewGraph()
	m := &graph{
		x: G.NewMatrix(g, tensor.Float32, G.WithShape(batch, 784), G.WithName("x")),
		y: G.NewMatrix(g, tensor.Float32, G.WithShape(batch, 10), G.WithName("y")),
	}
	dense := func(name string, x *G.Node, width int) *G.Node {
		w := G.NewMatrix(g, tensor.Float32, G.WithShape(x.Shape()[1], width), G.WithName(name+".w"), G.WithInit(G.GlorotU(1)))
		b := G.NewMatrix(g, tensor.Float32, G.WithShape(1, width), G.WithName(name+".b"), G.WithInit(G.Zeroes()))
		m.learnables = append(m.learnables, w, b)
		return G.Must(G.BroadcastAdd(G.Must(G.Mul(x, w)), b, nil, []byte{0}))
	}
	hidden := G.Must(G.Rectify(dense("hidden", m.x, 100)))
	m.probabilities = G.Must(G.SoftMax(dense("out", hidden, 10)))
	terms := G.Must(G.HadamardProd(G.Must(G.Log(m.probabilities)), m.y))
	m.cost = G.Must(G.Neg(G.Must(G.Mean(G.Must(G.Sum(terms, 1))))))
	return m
}

func model(net *nn.Net, x, _ *G.Node) (output, loss *G.Node, err error) {
	m := newGraph(x.Shape()[0])
	net.Use(m.x, m.y, m.learnables...)
	return m.probabilities, m.cost, nil
}

func main() {
	dist.Main(dist.Program{
		Usage: "train a stock Gorgonia graph",
		Setup: func(_ *cli.Context, job *engine.Job) (err error) {
			job.Model = model
			job.Data, err = mnist.Load()
			return err
		},
	})
}
