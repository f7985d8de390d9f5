package optim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/optim"
)

// The figures are PyTorch's, for a rate of 0.1 over 20 steps.
func TestSchedulesMatchPyTorch(t *testing.T) {
	for schedule, rates := range map[optim.Schedule]map[int64]float64{
		optim.Cosine:   {0: 0.1, 2: 0.0975528258148, 5: 0.0853553390593, 6: 0.0793892626146, 13: 0.027300475013, 19: 0.000615582970243},
		optim.OneCycle: {0: 0.004, 2: 0.03716718427, 5: 0.1, 6: 0.0987464006235, 13: 0.0388741978064, 19: 4e-07},
	} {
		o := optim.Optimizer{LearningRate: 0.1, Schedule: schedule}
		for done, want := range rates {
			require.InEpsilon(t, want, o.RateAt(done, 20), 1e-9, "%s after %d", schedule, done)
		}
		for total := int64(1); total < 12; total++ {
			for done := range total {
				rate := o.RateAt(done, total)
				require.True(t, rate > 0 && rate <= 0.1+1e-12, "%s, %d of %d: %g", schedule, done, total, rate)
			}
		}
	}
}

func ExampleOptimizer_RateAt() {
	o := optim.Optimizer{LearningRate: 0.1, Schedule: optim.Cosine}
	fmt.Printf("%.2f %.2f\n", o.RateAt(0, 100), o.RateAt(50, 100))
	// Output: 0.10 0.05
}
