//go:build gpu

package cuda

import (
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/device/conformance"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cpu"
)

func openGPU(t *testing.T) *device {
	d, err := Open("")
	require.NoError(t, err)
	return d.(*device)
}

// The bundle's check.sh takes the card's name from this test's log.
func TestTheDeviceOpens(t *testing.T) {
	d := openGPU(t)
	t.Log("device:", d.Name())
	t.Log("driver:", cu.Version())
	t.Log("arithmetic:", d.Arithmetic())
	require.Regexp(t, `^cuda \(.+\)$`, d.Name())
	require.NoError(t, d.Close())
}

func TestConformance(t *testing.T) {
	d := openGPU(t)
	t.Log("device:", d.Name())
	d.large = math.Inf(1)
	conformance.Test(t, d)
	require.NoError(t, d.Close())
}

func openWithBLAS(t *testing.T) *device {
	d := openGPU(t)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	if blasVersion() == "" {
		require.NotContains(t, d.Name(), "stand-in")
		t.Skip("there is no cuBLAS")
	}
	require.Contains(t, d.Arithmetic(), "cuBLAS "+blasVersion())
	return d
}

func TestProductsThroughCuBLAS(t *testing.T) {
	d := openWithBLAS(t)
	d.large = 0
	// Our kernels would pass too, so a cuBLAS that did not start must fail here.
	p := loadSquare(t, d, 1)
	require.NoError(t, p.Fallback())
	require.NoError(t, p.Close())
	for _, c := range conformance.Cases() {
		isProduct := strings.HasPrefix(c.Name, "matmul") || strings.HasPrefix(c.Name, "batch-matmul")
		if isProduct && !isNarrow(c.Name) {
			require.NoError(t, c.Compare(c.Run(t, d)), c.Name)
		}
	}
}

func TestOnlyLargeProductsGoToCuBLASAndTheyReplay(t *testing.T) {
	d := openWithBLAS(t)
	product := func(n int) []plan.Op {
		in := plan.Buffer{Offset: 1 << 17, Len: n * n}
		return []plan.Op{plan.MatMul{C: plan.Buffer{Len: n * n}, A: in, B: in, M: n, N: n, K: n}}
	}
	loaded, err := d.Load(&plan.Plan{Size: 1 << 18, Stages: [][]plan.Op{product(320), product(330)}})
	require.NoError(t, err)
	p := loaded.(*program)
	require.NoError(t, p.Fallback())
	require.Equal(t, d.Arithmetic(), p.Arithmetic())
	require.IsType(t, &launch{}, p.stages[0].commands[0])
	require.IsType(t, blasProduct{}, p.stages[1].commands[0])
	for _, v := range []float32{1, 2, 3} {
		require.NoError(t, plan.Write(p, plan.Buffer{Len: 1 << 18}, slices.Repeat([]float32{v}, 1<<18)))
		require.NoError(t, p.Run(1, nil))
		got, err := p.Download(first)
		require.NoError(t, err)
		require.Equal(t, 330*v*v, got[3])
	}
	require.NoError(t, p.Close())
}

// The host runs far ahead, and round the ring of arguments more than once.
func TestEveryReplayGetsItsOwnArguments(t *testing.T) {
	d := openGPU(t)
	at := func(i int) plan.Buffer { return plan.Buffer{Offset: i, Len: 1} }
	weight, pixel, noisy := at(0), at(1), at(2)
	table := &plan.Table{Pixels: []uint8{3, 50, 255, 17, 0}, Labels: make([]int32, 5), Width: 1, Classes: 1}
	stages := [][]plan.Op{
		{plan.Gather{X: pixel, Y: at(3), Table: table, Rows: 1}, plan.Dropout{Out: noisy, X: pixel, Rate: 0.5, Site: 3}},
		{plan.Update{Weights: weight, Grad: noisy, Overflow: at(4)}},
	}
	var results []float32
	for _, device := range []kernels.Device{cpu.Open(1), d} {
		p, err := device.Load(&plan.Plan{Size: 5, Stages: stages})
		require.NoError(t, err)
		require.NoError(t, plan.Write(p, weight, []float32{0}))
		for i := range 2*maxRingSlots + 100 {
			args := plan.Args{Rows: []int32{int32(i % 5)}, Noise: uint64(i) * 0x100000001, Update: plan.Coefficients{Scale: 1, Keep: 1, Rate: float32(i)}}
			require.NoError(t, p.Run(i%2, &args))
		}
		got, err := p.Download(weight)
		require.NoError(t, err)
		results = append(results, got[0])
		if onGPU, ok := p.(*program); ok {
			require.NotNil(t, onGPU.stages[0].graph)
		}
		require.NoError(t, p.Close())
	}
	require.Negative(t, results[0])
	require.Equal(t, results[0], results[1])
	require.NoError(t, d.Close())
}

func TestAPlanThatDoesNotFitIsRefused(t *testing.T) {
	d := openGPU(t)
	_, err := d.Load(&plan.Plan{Size: 1 << 42})
	require.ErrorIs(t, err, memory.ErrTooBig)
	require.NoError(t, d.Close())
}

var first, second = plan.Buffer{Len: 4}, plan.Buffer{Offset: 4, Len: 4}

func loadCopy(t *testing.T, d *device) *program {
	p, err := d.Load(&plan.Plan{Size: 8, Stages: [][]plan.Op{{plan.Elementwise(plan.Copy, second, first, plan.Buffer{})}}})
	require.NoError(t, err)
	return p.(*program)
}

func TestHostWaitsForAnUploadFromIt(t *testing.T) {
	d := openGPU(t)
	p := loadCopy(t, d)
	require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
	require.NoError(t, p.Run(0, nil))
	require.NoError(t, plan.Write(p, first, []float32{5, 6, 7, 8}))
	got, err := p.Download(second)
	require.NoError(t, err)
	require.Equal(t, []float32{1, 2, 3, 4}, got)
	require.NoError(t, p.Close())
	require.NoError(t, d.Close())
}

type waiting struct{}

func (waiting) enqueue(p *program) error { return p.wait() }

// Each mistake spoils its context, so each gets a process.
func TestTheStandInCatches(t *testing.T) {
	runAndWait := func(p *program) error {
		if err := p.Run(0, nil); err != nil {
			return err
		}
		_, err := p.Download(second)
		return err
	}
	mistakes := map[string]func(t *testing.T, p *program){
		"no context": func(t *testing.T, p *program) {
			require.Error(t, p.inContext(func() error {
				require.NoError(t, cu.SetCurrentContext(cu.CUContext{}))
				_, err := cu.MemAlloc(4)
				return err
			}))
		},
		"too many threads": func(t *testing.T, p *program) {
			p.stages[0].commands[0].(*launch).threads = 512
			require.ErrorContains(t, p.Run(0, nil), "launching map_copy")
		},
		"an empty grid": func(t *testing.T, p *program) {
			p.stages[0].commands[0].(*launch).blocks = 0
			require.Error(t, p.Run(0, nil))
		},
		"a bad pointer": func(t *testing.T, p *program) {
			p.stages[0].commands[0].(*launch).slots[1] += 1 << 30
			require.Error(t, runAndWait(p))
		},
		"an overrun": func(t *testing.T, p *program) {
			require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
			p.stages[0].commands[0].(*launch).slots[0] += 4
			require.Error(t, runAndWait(p))
		},
		"unwritten memory": func(t *testing.T, p *program) {
			got, err := p.Download(first)
			require.NoError(t, err)
			require.True(t, math.IsNaN(float64(got[0])))
		},
		"a missing wait": func(t *testing.T, p *program) {
			host, err := p.Host(first)
			require.NoError(t, err)
			host[0] = 1
			require.NoError(t, p.Upload(first))
			host[0] = 2
			_, err = p.Download(first)
			require.Error(t, err)
		},
		"a missing event": func(t *testing.T, p *program) {
			require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
			require.NoError(t, p.Run(0, nil))
			_, err := p.Host(second)
			require.NoError(t, err)
			p.mirrors[second].computed.queue = p.uploads // So the download does not follow the kernel.
			got, err := p.Download(second)
			require.NoError(t, err)
			require.True(t, math.IsNaN(float64(got[0])))
		},
		"a write to a buffer that is being downloaded": func(t *testing.T, p *program) {
			t.Setenv("STANDIN_EAGER", "kernels")
			require.NoError(t, plan.Write(p, second, []float32{5, 6, 7, 8}))
			require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
			require.NoError(t, p.StartDownload(second))
			require.NoError(t, p.Run(0, nil))
			got, err := p.FinishDownload(second)
			require.NoError(t, err)
			require.Equal(t, []float32{1, 2, 3, 4}, got)
		},
		"a wait during a capture": func(t *testing.T, p *program) {
			p.stages[0].commands = []command{waiting{}}
			require.NoError(t, p.Run(0, nil))
			require.Error(t, p.Run(0, nil))
		},
		"closing cuBLAS during a capture": func(t *testing.T, p *program) {
			other := loadSquare(t, p.device, largeSide)
			closeBLAS := func() { require.Error(t, other.inContext(other.closeBLAS)) }
			p.stages[0].commands = []command{elsewhere{call: closeBLAS, patience: time.Minute}}
			p.stages[0].hasRun = true
			require.Error(t, p.Run(0, nil))
		},
		"a leak": func(t *testing.T, p *program) { require.Error(t, p.device.Close()) },
	}
	d := openGPU(t)
	if name := os.Getenv("MISTAKE"); name != "" {
		mistakes[name](t, loadCopy(t, d))
		return
	}
	require.NoError(t, d.Close())
	if !strings.Contains(d.Name(), "stand-in") {
		t.Skip("these mistakes are not made on a real GPU")
	}
	for name := range mistakes {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "MISTAKE="+name)
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s: %s", name, output)
	}
}
