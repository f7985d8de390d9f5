// Command modelparallel trains an MLP on MNIST with one layer on each of two workers,
// and its variables on two ps tasks. It starts those four, unless it is given a target.
//
//	go run ./examples/modelparallel [grpc://host:port]
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/datasets/mnist"
	"github.com/trainer/trainer/dist/session"
)

const (
	batch, pixels, classes = 100, 784, 10
	steps, rate            = 600, 0.2
)

type model struct{ x, y, logits, loss, train *G.Node }

func (m *model) build(expr *G.ExprGraph, g *session.Graph) {
	m.x = G.NewMatrix(expr, tensor.Float32, G.WithShape(batch, pixels), G.WithName("x"))
	m.y = G.NewMatrix(expr, tensor.Float32, G.WithShape(batch, classes), G.WithName("y"))
	net := g.Net()
	var hidden *G.Node
	g.DealVariables(2)
	g.Device("/job:worker/task:0", func() { hidden = net.ReLU(net.Dense(100)(m.x)) })
	g.Device("/job:worker/task:1", func() {
		m.logits = net.Dense(classes)(hidden)
		m.loss = net.CrossEntropy(m.logits, m.y)
	})
	variables := g.Variables()
	var updates []*G.Node
	for i, gradient := range g.Grad(m.loss, variables...) {
		step := G.Must(G.Mul(gradient, G.NewConstant(float32(-rate))))
		updates = append(updates, g.AssignAdd(variables[i], step))
	}
	m.train = g.Group(updates...)
}

// feeds returns the batch with that number, and its one-hot labels.
func (m *model) feeds(data datasets.Source, number int) (session.Feeds, []float32, error) {
	x, y := make([]float32, batch*pixels), make([]float32, batch*classes)
	for i := range batch {
		if err := data.Example((number*batch+i)%data.Len(), x[i*pixels:][:pixels], y[i*classes:][:classes]); err != nil {
			return nil, nil, err
		}
	}
	return session.Feeds{m.x: x, m.y: y}, y, nil
}

func (m *model) fit(ctx context.Context, s *session.Session, data datasets.Source) error {
	for step := range steps {
		feeds, _, err := m.feeds(data, step)
		if err != nil {
			return err
		}
		values, err := s.Run(ctx, feeds, m.loss, m.train)
		if err != nil {
			return err
		}
		if step == 0 || (step+1)%100 == 0 {
			fmt.Printf("step %d: loss %f\n", step+1, values[0].Data())
		}
	}
	return nil
}

func (m *model) score(ctx context.Context, s *session.Session, data datasets.Source) error {
	right, batches := 0, data.Len()/batch
	for number := range batches {
		feeds, labels, err := m.feeds(data, number)
		if err != nil {
			return err
		}
		values, err := s.Run(ctx, feeds, m.logits)
		if err != nil {
			return err
		}
		for i := range batch {
			row := values[0].Float32s()[i*classes:][:classes]
			right += int(labels[i*classes+slices.Index(row, slices.Max(row))])
		}
	}
	fmt.Printf("test accuracy %.4f\n", float64(right)/float64(batches*batch))
	return nil
}

func run(ctx context.Context, targets []string) error {
	data, err := mnist.Load()
	if err != nil {
		return err
	}
	m, expr := new(model), G.NewGraph()
	graph, err := session.Build(expr, func(g *session.Graph) error { m.build(expr, g); return nil })
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		cluster, err := session.NewLocalCluster(2, 2)
		if err != nil {
			return err
		}
		defer cluster.Stop()
		targets = []string{cluster.Target()}
	}
	s, err := session.Connect(ctx, targets[0], graph, session.Options{Seed: 1})
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Initialize(ctx); err != nil {
		return err
	}
	if err := m.fit(ctx, s, data.Train); err != nil {
		return err
	}
	return m.score(ctx, s, data.Test)
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
