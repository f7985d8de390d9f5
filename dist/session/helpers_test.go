package session_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/dist/session"
)

// A builder shortens the making of graphs.
type builder struct {
	*session.Graph
	expr *G.ExprGraph
}

func (b builder) input(name string, shape ...int) *G.Node {
	return G.NewTensor(b.expr, tensor.Float32, len(shape), G.WithShape(shape...), G.WithName(name))
}

func (b builder) variable(name string, values ...float32) *G.Node {
	return G.NewVector(b.expr, tensor.Float32, G.WithName(name), G.WithValue(tensor.New(tensor.WithShape(len(values)), tensor.WithBacking(values))))
}

func (b builder) on(device string, build func() *G.Node) (n *G.Node) {
	b.Device(device, func() { n = build() })
	return n
}

func named(name string, n *G.Node) *G.Node {
	G.WithName(name)(n)
	return n
}

func tryBuild(f func(builder)) (*session.Graph, error) {
	expr := G.NewGraph()
	return session.Build(expr, func(g *session.Graph) error { f(builder{g, expr}); return nil })
}

func build(t *testing.T, f func(builder)) *session.Graph {
	t.Helper()
	g, err := tryBuild(f)
	require.NoError(t, err)
	return g
}

func serve(t *testing.T, config session.ServerConfig) string {
	server, err := session.NewServer(config)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server.Target()
}

func cluster(t *testing.T, ps, workers int) string {
	server, err := session.NewLocalCluster(ps, workers)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server.Target()
}

func connect(t *testing.T, target string, g *session.Graph, options session.Options) *session.Session {
	t.Helper()
	s, err := session.Connect(t.Context(), target, g, options)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// run returns the Data of each fetch.
func run(t *testing.T, s *session.Session, feeds session.Feeds, fetches ...*G.Node) (data []any) {
	t.Helper()
	values, err := s.Run(t.Context(), feeds, fetches...)
	require.NoError(t, err)
	for _, v := range values {
		if data = append(data, nil); v != nil {
			data[len(data)-1] = v.Data()
		}
	}
	return data
}

func refused(t *testing.T, s *session.Session, feeds session.Feeds, fetch *G.Node, why string) {
	t.Helper()
	_, err := s.Run(t.Context(), feeds, fetch)
	require.ErrorContains(t, err, why)
}
