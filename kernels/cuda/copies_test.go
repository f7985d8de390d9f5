//go:build gpu

package cuda

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/plan"
)

// inEachOrder runs a test with the stand-in driver's work as late as it can be, and then with its
// copies or its kernels as early as they can be. A real GPU ignores the setting.
func inEachOrder(t *testing.T, test func(t *testing.T, d *device)) {
	for _, eager := range []string{"nothing", "copies", "kernels"} {
		t.Run(eager, func(t *testing.T) {
			t.Setenv("STANDIN_EAGER", eager)
			d := openGPU(t)
			test(t, d)
			require.NoError(t, d.Close())
		})
	}
}

// logDriver returns a function that lists what the stand-in driver has done since this call.
func logDriver(t *testing.T) func() []string {
	path := filepath.Join(t.TempDir(), "log")
	t.Setenv("STANDIN_LOG", path)
	return func() []string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
}

// loadDigits loads a stage that appends a digit to each number: second = 10 * second + first.
func loadDigits(t *testing.T, d *device) *program {
	ten := plan.Buffer{Offset: 8, Len: 4}
	stage := []plan.Op{plan.Elementwise(plan.Mul, second, second, ten), plan.Elementwise(plan.Add, second, second, first)}
	p, err := d.Load(&plan.Plan{Size: 12, Stages: [][]plan.Op{stage}})
	require.NoError(t, err)
	require.NoError(t, plan.Write(p, ten, []float32{10, 10, 10, 10}))
	require.NoError(t, plan.Write(p, second, make([]float32, 4)))
	return p.(*program)
}

func TestEachRunSeesItsOwnUpload(t *testing.T) {
	inEachOrder(t, func(t *testing.T, d *device) {
		for _, doubled := range []bool{false, true} {
			p := loadDigits(t, d)
			if doubled {
				require.NoError(t, p.DoubleBuffer(first))
			}
			for digit := float32(1); digit <= 6; digit++ {
				require.NoError(t, plan.Write(p, first, []float32{digit, 7 - digit, 0, 9}))
				require.NoError(t, p.Run(0, nil))
			}
			got, err := p.Download(second)
			require.NoError(t, err)
			require.Equal(t, []float32{123456, 654321, 0, 999999}, got)
			require.NoError(t, p.Close())
		}
	})
}

func TestADoubleBufferedUploadDoesNotWaitForEarlierKernels(t *testing.T) {
	d := openStandIn(t)
	p := loadCopy(t, d)
	require.NoError(t, p.DoubleBuffer(first))
	t.Setenv("STANDIN_EAGER", "copies")
	done := logDriver(t)
	for range 3 {
		require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
		require.NoError(t, p.Run(0, nil))
	}
	// The one wait is for the first batch to leave its landing place.
	require.Equal(t, []string{"upload 16", "upload 16", "wait", "upload 16"}, done())
	require.NoError(t, p.Close())
}

var third = plan.Buffer{Offset: 8, Len: 4}

// startTwoResults runs two stages, and starts to download the result of each.
func startTwoResults(t *testing.T, d *device) *program {
	stages := [][]plan.Op{
		{plan.Elementwise(plan.Add, second, first, first)},
		{plan.Elementwise(plan.Mul, third, second, second)},
	}
	loaded, err := d.Load(&plan.Plan{Size: 12, Stages: stages})
	require.NoError(t, err)
	p := loaded.(*program)
	require.NoError(t, plan.Write(p, first, []float32{1, 2, 3, 4}))
	for stage, result := range []plan.Buffer{second, third} {
		require.NoError(t, p.Run(stage, nil))
		require.NoError(t, p.StartDownload(result))
	}
	return p
}

func requireDownloaded(t *testing.T, p *program, b plan.Buffer, want ...float32) {
	t.Helper()
	got, err := p.FinishDownload(b)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAStartedDownloadFollowsItsStage(t *testing.T) {
	inEachOrder(t, func(t *testing.T, d *device) {
		p := startTwoResults(t, d)
		requireDownloaded(t, p, second, 2, 4, 6, 8)
		requireDownloaded(t, p, third, 4, 16, 36, 64)
		require.NoError(t, p.Close())
	})
}

func TestADownloadDoesNotWaitForLaterKernels(t *testing.T) {
	p := startTwoResults(t, openStandIn(t))
	done := logDriver(t)
	requireDownloaded(t, p, second, 2, 4, 6, 8)
	require.Equal(t, []string{"wait", "upload 16", "launch map_add", "download 16"}, done())
	require.NoError(t, p.Close())
}

func TestAWaitForTheLastDownloadCoversAllEarlierCopies(t *testing.T) {
	p := startTwoResults(t, openStandIn(t))
	done := logDriver(t)
	requireDownloaded(t, p, third, 4, 16, 36, 64)
	requireDownloaded(t, p, second, 2, 4, 6, 8)
	_, err := p.Host(first)
	require.NoError(t, err)
	require.Equal(t, []string{"wait", "upload 16", "launch map_add", "download 16", "launch map_mul", "download 16"}, done())
	require.NoError(t, p.Close())
}
