package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheStopwatchLeavesOutTheWarmUp(t *testing.T) {
	watch := stopwatch{warmup: time.Second, length: 2 * time.Second}
	start := time.Now()
	for _, line := range []struct{ step, milliseconds int }{{1, 0}, {100, 900}, {200, 1500}, {300, 2500}} {
		_, done := watch.observe(line.step, start.Add(time.Duration(line.milliseconds)*time.Millisecond))
		require.False(t, done)
	}
	seconds, done := watch.observe(400, start.Add(3500*time.Millisecond))
	require.True(t, done)
	require.InDelta(t, 0.01, seconds, 1e-12)
}

func TestARowComparesWithPyTorchsFasterMode(t *testing.T) {
	r := row{title: "job", seconds: map[string][]float64{
		ours:      {10e-6, 20e-6, 10e-6},
		eager:     {90e-6, 90e-6, 90e-6},
		cudaGraph: {30e-6, 30e-6, 40e-6},
	}}
	require.Equal(t, "| job | 10.0 (10.0-20.0) | 90.0 (90.0-90.0) | 30.0 (30.0-40.0) | 3.00 (1.50-4.00) |", r.format(false))
	require.Equal(t, "| job | ran | ran | ran |  |", r.format(true))

	r.seconds[eager] = []float64{20e-6, 20e-6, 20e-6}
	require.Contains(t, r.format(false), "| 2.00 (1.00-2.00) |")

	r.failed = map[string]bool{cudaGraph: true}
	require.Equal(t, "| job | 10.0 (10.0-20.0) | 20.0 (20.0-20.0) | FAILED |  |", r.format(false))
}

func TestWithoutPyTorchARowStillHasOurTime(t *testing.T) {
	r := row{title: "job", seconds: map[string][]float64{ours: {10e-6, 30e-6}}}
	require.Equal(t, "| job | 20.0 (10.0-30.0) | not run | not run |  |", r.format(false))
}

func TestProgramsAreUnpackedOnlyBesideTheirOwnTrainer(t *testing.T) {
	bundle := t.TempDir()
	write := func(name, contents string) {
		require.NoError(t, os.WriteFile(filepath.Join(bundle, name), []byte(contents), 0o755))
	}
	const shared = "This is the code that both of the programs have, and that the archive does not repeat."
	write("trainer", shared)
	write("gpt", shared+" This is not.")
	require.NoError(t, pack(bundle, []string{"gpt"}))
	require.NoFileExists(t, filepath.Join(bundle, "gpt"))

	write("gpt", "This was left by an unpacking that was interrupted.")
	require.NoError(t, unpack(bundle, bundle))
	contents, err := os.ReadFile(filepath.Join(bundle, "gpt"))
	require.NoError(t, err)
	require.Equal(t, shared+" This is not.", string(contents))

	write("trainer", strings.ToUpper(shared))
	require.ErrorContains(t, unpack(bundle, bundle), "only beside the trainer that came with it")
}
