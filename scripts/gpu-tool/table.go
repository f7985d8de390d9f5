package main

import (
	"fmt"
	"slices"
	"strings"
)

const tableHeader = "| Job | trainer, µs a step | PyTorch, eager | PyTorch, CUDA graph | Times as fast as PyTorch's best |\n" +
	"|---|---|---|---|---|"

// A side is ours, or one of PyTorch's modes.
const ours = "trainer"

// A row has one job's results, by side.
type row struct {
	title   string
	seconds map[string][]float64 // There is the time of a step in each round.
	failed  map[string]bool
}

func (r row) format(rehearsal bool) string {
	cells := []string{r.title}
	for _, side := range []string{ours, eager, cudaGraph} {
		cells = append(cells, r.cell(side, rehearsal))
	}
	ratios := r.ratios()
	if rehearsal || ratios == nil {
		cells = append(cells, "")
	} else {
		cells = append(cells, spread("%.2f (%.2f-%.2f)", ratios, 1))
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (r row) cell(side string, rehearsal bool) string {
	switch {
	case r.failed[side]:
		return "FAILED"
	case len(r.seconds[side]) == 0:
		return "not run"
	case rehearsal:
		return "ran"
	}
	return spread("%.1f (%.1f-%.1f)", r.seconds[side], 1e6)
}

// ratios compares each round with that of PyTorch's faster mode. It is nil unless every side has figures,
// since a mode that failed might have been the faster one.
func (r row) ratios() []float64 {
	if len(r.failed) > 0 || len(r.seconds[cudaGraph]) == 0 {
		return nil
	}
	best := r.seconds[cudaGraph]
	if median(r.seconds[eager]) < median(best) {
		best = r.seconds[eager]
	}
	var ratios []float64
	for round, seconds := range r.seconds[ours] {
		ratios = append(ratios, best[round]/seconds)
	}
	return ratios
}

func spread(format string, values []float64, scale float64) string {
	return fmt.Sprintf(format, scale*median(values), scale*slices.Min(values), scale*slices.Max(values))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
