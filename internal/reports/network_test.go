package reports

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
)

func TestTheSuggestedFlagsFollowTheMeasuredShare(t *testing.T) {
	for _, c := range []struct {
		share       float64
		localSteps  int
		compression optim.Compression
		want        string
	}{
		{0.5, 0, "", ""},
		{0.6, 0, optim.NoCompression, "--local-steps 4 --compress int8"},
		{0.92, 0, "", "--local-steps 32 --compress int8"},
		{0.92, 0, optim.BF16, "--local-steps 64 --compress int8"},
		{0.6, 8, optim.Int8, "--local-steps 128 --compress int8"},
		{1, 0, "", "--local-steps 512 --compress int8"},
		{0.9, 1000, "", "--local-steps 1000 --compress int8"},
		{0.9, 512, optim.Int8, ""},
	} {
		require.Equal(t, c.want, SuggestFlags(c.share, c.localSteps, c.compression), "%+v", c)
	}
}

func TestABriefJobGetsNoAdvice(t *testing.T) {
	job := new(engine.Job)
	require.Empty(t, adviceFor(job, engine.Spent{Compute: time.Second, Network: 3 * time.Second}))
	require.NotEmpty(t, adviceFor(job, engine.Spent{Compute: time.Second, Network: 5 * time.Second}))
}
