//go:build gpu

package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/kernels"
	"github.com/trainer/trainer/kernels/cuda"
)

func init() { devices["cuda"] = func() (kernels.Device, error) { return cuda.Open("") } }

func TestAStepWithATableWaitsForTheGPUOnce(t *testing.T) {
	device, err := cuda.Open("")
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	if !strings.Contains(device.Name(), "stand-in") {
		t.Skip("only the stand-in driver counts waits")
	}
	path := filepath.Join(t.TempDir(), "log")
	t.Setenv("STANDIN_LOG", path)

	var waits []int
	j := tableJob(t)
	j.Device = device
	j.Steps = 5
	j.Hooks = []Hook{{AfterStep: func(*Run, Step) error {
		log, err := os.ReadFile(path)
		waits = append(waits, strings.Count(string(log), "wait"))
		return err
	}}}
	require.NoError(t, train(t, j).Model.Close())
	require.Equal(t, 4, waits[4]-waits[0])
}
