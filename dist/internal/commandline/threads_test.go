package commandline

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/dist/internal/cluster/ps"
	"github.com/trainer/trainer/engine"
)

func TestAWorkerKeepsOneThreadOnlyIfItsStepsAreBriefAndNoSlower(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		onFour, onOne time.Duration // microseconds
		want          int
	}{{900, 600, 1}, {900, 1000, 1}, {900, 2500, 4}, {20_000, 10_000, 4}} {
		synctest.Test(t, func(t *testing.T) {
			runtime.GOMAXPROCS(4)
			hook := threadPerShard(1)
			for step := range int64(100) {
				time.Sleep(map[int]time.Duration{4: c.onFour, 1: c.onOne}[runtime.GOMAXPROCS(0)] * time.Microsecond)
				require.NoError(t, hook.AfterStep(nil, engine.Step{Local: step + 1}))
			}
			require.Equal(t, c.want, runtime.GOMAXPROCS(0), c)
		})
	}
}

func TestASmallPSLeavesCoresToItsNeighbours(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	counted := threadPerSession()
	for load, want := range map[ps.Load]int{
		{}: 1, {Sessions: 3, Local: 3, Sync: true}: 3, {Sessions: 20, Sync: true}: 8,
		{Sessions: 20, Local: 2, Sync: true}: 6, {Sessions: 20, Local: 20, Sync: true}: 4,
		{Sessions: 20, Local: 20}: 8, {Sessions: 20, Local: 20, Weights: 1e6, Sync: true}: 8,
		{Sessions: 1, Weights: 1e6}: 8,
	} {
		counted(load)
		require.Equal(t, want, runtime.GOMAXPROCS(0), load)
	}
}
