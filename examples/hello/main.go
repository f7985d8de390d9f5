// Command hello fetches a string from a server: its own, or the target that it is given.
//
//	go run ./examples/hello [grpc://host:port]
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist/session"
)

func hello(ctx context.Context, target string) error {
	var greeting *G.Node
	graph, err := session.Build(G.NewGraph(), func(g *session.Graph) error {
		greeting = g.Constant("greeting", "Hello world!")
		return nil
	})
	if err != nil {
		return err
	}
	s, err := session.Connect(ctx, target, graph, session.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	values, err := s.Run(ctx, nil, greeting)
	if err == nil {
		fmt.Println(values[0].Data())
	}
	return err
}

func run(ctx context.Context) error {
	if len(os.Args) > 1 {
		return hello(ctx, os.Args[1])
	}
	server, err := session.NewServer(session.ServerConfig{})
	if err != nil {
		return err
	}
	defer server.Stop()
	return hello(ctx, server.Target())
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
