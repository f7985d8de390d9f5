//go:build unix

package e2e

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	processes "github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist/session"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func resident(t *testing.T, p *process) (bytes int) {
	info, err := (&processes.Process{Pid: int32(p.Process.Pid)}).MemoryInfo()
	require.NoError(t, err)
	return int(info.RSS)
}

func TestA100MBTensorCrossesTasks(t *testing.T) {
	slow(t)
	const side = 5000
	rows, columns := make([]float32, side), make([]float32, side)
	for i := range side {
		rows[i], columns[i] = float32(i), float32(2*i+1)
	}
	var negated, total *G.Node
	c := newCluster(t, "")
	s := connect(t, c.ps[1], build(t, func(_ *G.ExprGraph, g *session.Graph) {
		var product *G.Node
		g.Device("/job:worker/task:0", func() { product = G.Must(G.OuterProd(g.Constant("rows", rows), g.Constant("columns", columns))) })
		g.Device("/job:worker/task:1", func() { negated, total = G.Must(G.Neg(product)), G.Must(G.Max(product)) })
	}), session.Options{})

	before := resident(t, c.ps[1])
	require.Equal(t, rows[side-1]*columns[side-1], fetch(t, s, nil, total))
	require.Less(t, resident(t, c.ps[1])-before, 50<<20, "it must not pass through the master")

	values := fetch(t, s, nil, negated).([]float32)
	require.Len(t, values, 100e6/4)
	for i, v := range values {
		if want := -(rows[i/side] * columns[i%side]); v != want {
			require.Equal(t, want, v, "value %d", i)
		}
	}
}

// Under -race the servers are built with the detector too.
func TestSixteenClientsAtOnce(t *testing.T) {
	t.Parallel()
	const clients, runs, width = 16, 20, 2000
	c := newCluster(t, "")
	counts := make(chan float32, clients*runs)
	var all, ready sync.WaitGroup
	ready.Add(clients)
	for client := range clients {
		all.Go(func() {
			begin := sync.OnceFunc(ready.Done)
			defer begin()
			var x, echo, count, added *G.Node
			s := connect(t, c.all()[client%4], build(t, func(expr *G.ExprGraph, g *session.Graph) {
				x, count = input(expr, "x"), zeros(expr, "count", width)
				g.Device(fmt.Sprint("/job:worker/task:", client%2), func() {
					added, echo = g.AssignAdd(count, G.Must(G.Exp(g.Constant("zeros", make([]float32, width))))), G.Must(G.Neg(x))
				})
				g.Device("/job:ps/task:1", func() { echo = G.Must(G.Add(echo, G.NewConstant(float32(0.5)))) })
			}), session.Options{})
			begin()
			ready.Wait()
			var own sync.WaitGroup // and each session is used by two goroutines
			for half := range 2 {
				own.Go(func() {
					for i := half; i < runs; i += 2 {
						fed := float32(1000*client + i)
						values, err := s.Run(t.Context(), session.Feeds{x: fed}, echo, count, added)
						if !assert.NoError(t, err) {
							return
						}
						assert.Equal(t, 0.5-fed, values[0].Data())
						for _, v := range values[1:] {
							assert.Equal(t, slices.Min(v.Float32s()), slices.Max(v.Float32s()), "a part of an addition was seen")
						}
						counts <- values[2].Float32s()[0]
					}
				})
			}
			own.Wait()
		})
	}
	all.Wait()
	close(counts)
	var seen []float32
	for count := range counts {
		seen = append(seen, count)
	}
	require.Len(t, seen, clients*runs)
	slices.Sort(seen)
	for i, count := range seen {
		require.Equal(t, float32(i+1), count, "every addition counts once")
	}
}

// This test is not parallel, since it measures this process too.
func TestTenThousandRunsLeaveMemoryFlat(t *testing.T) {
	testprocess.Heavy(t)
	if testing.Short() {
		t.Skip("the race detector distorts memory")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as for the servers
	const width, warm, runs = 1024, 1000, 10_000
	var x, total *G.Node
	c := newCluster(t, "")
	s := connect(t, c.ps[1], build(t, func(expr *G.ExprGraph, g *session.Graph) {
		x = input(expr, "x", width)
		var y *G.Node
		g.Device("/job:worker/task:0", func() { y = G.Must(G.Neg(x)) })
		g.Device("/job:worker/task:1", func() { total = g.AssignAdd(zeros(expr, "total", width), G.Must(G.Square(y))) })
		g.DealVariables(1)
	}), session.Options{})
	feeds := session.Feeds{x: slices.Repeat([]float32{1}, width)}
	after := func(runs int) (sizes []int) {
		for range runs {
			fetch(t, s, feeds, total)
		}
		var own runtime.MemStats
		runtime.GC()
		runtime.GC() // which also empties the pools
		runtime.ReadMemStats(&own)
		for _, p := range c.all() {
			sizes = append(sizes, resident(t, p))
		}
		return append(sizes, int(own.HeapAlloc+own.StackInuse))
	}
	before, last := after(warm), after(runs)
	t.Logf("bytes of the four servers and the client: %d, then %d", before, last)
	// Keeping one of each run's tensors would take 40 MB.
	for i := range before {
		require.Less(t, last[i]-before[i], 6<<20)
	}
	require.Equal(t, float32(warm+runs+1), fetch(t, s, feeds, total).([]float32)[0])
}
