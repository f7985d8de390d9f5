//go:build gpu

package cuda

import (
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/conformance"
	"github.com/trainer/trainer/internal/memory"
	"github.com/trainer/trainer/internal/plan"
)

func openGPU(t *testing.T) *device {
	d, err := Open("")
	require.NoError(t, err)
	return d.(*device)
}

func TestConformance(t *testing.T) {
	d := openGPU(t)
	t.Log("device:", d.Name())
	conformance.Test(t, d)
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
			require.Error(t, p.within(func() error {
				require.NoError(t, cu.SetCurrentContext(cu.CUContext{}))
				_, err := cu.MemAlloc(4)
				return err
			}))
		},
		"too many threads": func(t *testing.T, p *program) {
			p.stages[0][0].threads = 512
			require.ErrorContains(t, p.Run(0, nil), "launching map_copy")
		},
		"an empty grid": func(t *testing.T, p *program) {
			p.stages[0][0].blocks = 0
			require.Error(t, p.Run(0, nil))
		},
		"a bad pointer": func(t *testing.T, p *program) {
			p.stages[0][0].slots[1] += 1 << 30
			require.Error(t, runAndWait(p))
		},
		"an overrun": func(t *testing.T, p *program) {
			require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
			p.stages[0][0].slots[0] += 4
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
			got, err := p.Download(first)
			require.NoError(t, err)
			require.Equal(t, float32(2), got[0])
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
