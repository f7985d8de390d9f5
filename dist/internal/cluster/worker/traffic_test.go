package worker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheArrivalOfWeightsCountsInTheWaitForABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		asked := time.Now()
		time.Sleep(time.Minute) // Another worker is slow.
		began := time.Now()
		for range 2 {
			time.Sleep(time.Second) // Two shards send at once.
			m.noteWeights(began)
		}
		m.noteBatch(asked)
		require.Equal(t, 2*time.Second, m.waited)

		time.Sleep(5 * time.Second) // The node computes.
		pushed := time.Now()
		time.Sleep(3 * time.Second)
		m.noteWeights(pushed) // The answer brings the next weights.
		m.waitedSince(pushed)
		m.noteBatch(time.Now())
		require.Equal(t, 5*time.Second, m.waited)
		require.EqualValues(t, 0.5, m.share())
	})
}
