package simd

import (
	"testing"
)

// BenchmarkPeak does nothing but float32 multiply-adds, on every core at once.
// scripts/benchmark.py gives each job's rate as a share of this one.
func BenchmarkPeak(b *testing.B) {
	const multiplyAdds = 1 << 24
	for _, set := range Sets {
		if set.Peak == nil {
			continue
		}
		b.Run(set.Name, func(b *testing.B) {
			b.RunParallel(func(rounds *testing.PB) {
				for rounds.Next() {
					set.Peak(multiplyAdds)
				}
			})
			b.ReportMetric(2*multiplyAdds*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
		})
	}
}
