package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheReportSplitsAStep(t *testing.T) {
	for _, way := range []string{"", "launch"} {
		path := scratch(t, "report")
		start(t, way, small(), "--steps 200 --report", path).exits(0)
		var split struct {
			Seconds map[string]float64 `json:"step_seconds"`
		}
		require.NoError(t, json.Unmarshal(read(t, path), &split))
		s := split.Seconds
		require.Len(t, s, 4)
		require.Positive(t, min(s["data"], s["compute"], s["waiting"]))
		require.Equal(t, way == "launch", s["network"] > 0)
		require.InEpsilon(t, readReport(t, path).TrainSeconds/200, s["data"]+s["compute"]+s["network"]+s["waiting"], 1e-6)
	}
}

func TestTheReportCountsExamplesAndBytes(t *testing.T) {
	const steps, replicas, batchSize = 50, 2, 16
	const vectorBytes = 4 * (784*16 + 16 + 16*10 + 10)
	for way, want := range map[string]struct{ sent, received float64 }{
		"": {0, 0},
		// The chief also sends the first weights, and fetches the last.
		"launch":                 {steps*replicas + 1, steps + 2},
		"launch --compress bf16": {steps*replicas/2 + 1, steps/2 + 2},
	} {
		path := scratch(t, "report")
		start(t, way, small(), fmt.Sprint("--steps ", steps, " --replicas ", replicas, " --report"), path).exits(0)
		var report struct {
			Seconds           float64 `json:"train_seconds"`
			ExamplesPerSecond float64 `json:"examples_per_second"`
			Sent              float64 `json:"bytes_sent"`
			Received          float64 `json:"bytes_received"`
		}
		require.NoError(t, json.Unmarshal(read(t, path), &report))
		require.InEpsilon(t, steps*replicas*batchSize, report.ExamplesPerSecond*report.Seconds, 1e-6)
		require.InDelta(t, want.sent, report.Sent/vectorBytes, want.sent/50, way)
		require.InDelta(t, want.received, report.Received/vectorBytes, want.received/50, way)
	}
}

func TestAProfileHasTheKernels(t *testing.T) {
	fullSize(t)
	path := scratch(t, "cpu.pprof")
	start(t, "--cuda -1 --steps 2000 --cpu-profile", path).exits(0)
	unzipped, err := gzip.NewReader(bytes.NewReader(read(t, path)))
	require.NoError(t, err)
	profile, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	require.True(t, bytes.Contains(profile, []byte("internal/device/simd.")), "no sample is in a kernel")
	start(t, small(), "--cpu-profile", path+"/below").fails(1, "--cpu-profile")
}
