// Command placement adds 100 on worker 1 to a constant on ps 0, and logs where each
// node ran. It starts 2 ps and 2 workers, unless it is given a target in such a cluster.
//
//	go run ./examples/placement [grpc://host:port]
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist/session"
)

func run(ctx context.Context, targets []string) error {
	var a, sum *G.Node
	graph, err := session.Build(G.NewGraph(), func(g *session.Graph) (err error) {
		g.Device("/job:ps/task:0", func() { a = g.Constant("a", float32(100)) })
		g.Device("/job:worker/task:1", func() { sum, err = G.Add(a, G.NewConstant(float32(100))) })
		return err
	})
	if err != nil {
		return err
	}
	if len(targets) == 0 {
		cluster, err := session.NewLocalCluster(2, 2)
		if err != nil {
			return err
		}
		defer cluster.Stop()
		targets = []string{cluster.Target()} // worker 0, which gets no part of the graph
	}
	s, err := session.Connect(ctx, targets[0], graph, session.Options{PlacementLog: os.Stdout})
	if err != nil {
		return err
	}
	defer s.Close()
	values, err := s.Run(ctx, nil, sum)
	if err == nil {
		fmt.Println(values[0].Data())
	}
	return err
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
