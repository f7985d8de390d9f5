package session_test

import (
	"context"
	"fmt"
	"log"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/dist/session"
)

// A worker squares what it is fed, and adds that to a variable on the ps.
func Example() {
	var x, total, add *G.Node
	expr := G.NewGraph()
	graph, err := session.Build(expr, func(g *session.Graph) error {
		x = G.NewVector(expr, tensor.Float32, G.WithShape(2), G.WithName("x"))
		g.Device("/job:ps/task:0", func() {
			total = G.NewVector(expr, tensor.Float32, G.WithShape(2), G.WithName("total"), G.WithInit(G.Zeroes()))
		})
		g.Device("/job:worker/task:1", func() { add = g.AssignAdd(total, G.Must(G.Square(x))) })
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := session.NewLocalCluster(1, 2)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()

	ctx := context.Background()
	s, err := session.Connect(ctx, cluster.Target(), graph, session.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	if err := s.Initialize(ctx); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		values, err := s.Run(ctx, session.Feeds{x: []float32{3, 4}}, add)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(values[0].Data())
	}
	// Output:
	// [9 16]
	// [18 32]
}
