package corpus

import "slices"

// A single slip of the keyboard would outweigh every other row in a squared error. So training
// takes a wild label for the nearest ordinary one. A label is wild if it is far outside the
// range of all but the outermost hundredths.

// ordinaryLabels tells wild labels from the others.
type ordinaryLabels struct {
	lowFence, highFence float64 // A label beyond these is wild.
	lowest, highest     float64 // of the ordinary labels
}

// findOrdinary returns nil if no label is to be taken for wild.
func findOrdinary(numbers []float64) *ordinaryLabels {
	const (
		fewestRows = 20
		farOutside = 10 // times that range
	)
	if len(numbers) < fewestRows {
		return nil
	}
	sorted := slices.Sorted(slices.Values(numbers))
	outermost := max(1, len(sorted)/100)
	low, high := sorted[outermost], sorted[len(sorted)-1-outermost]
	margin := float64(farOutside * (high - low))
	if margin == 0 {
		return nil // Nearly every label is the same, so the others are all that there is to learn.
	}
	o := &ordinaryLabels{lowFence: low - margin, highFence: high + margin}
	ordinary := slices.DeleteFunc(sorted, func(x float64) bool { return x < o.lowFence || x > o.highFence })
	o.lowest = ordinary[0]
	o.highest = ordinary[len(ordinary)-1]
	return o
}

// tame returns the label to train on. o may be nil.
func (o *ordinaryLabels) tame(x float64) float64 {
	switch {
	case o == nil:
		return x
	case x < o.lowFence:
		return o.lowest
	case x > o.highFence:
		return o.highest
	}
	return x
}

// tameOutliers tames the labels in place, and returns the wild ones.
func tameOutliers(numbers []float64) (wild []float64) {
	ordinary := findOrdinary(numbers)
	for i, x := range numbers {
		numbers[i] = ordinary.tame(x)
		if numbers[i] != x {
			wild = append(wild, x)
		}
	}
	return wild
}

// tameLabels makes a set one to train on. It returns the wild labels, or those of a stream's sample.
func (s *Set) tameLabels() (wild []float64) {
	if s.stream == nil || s.schema.Target == nil {
		return tameOutliers(s.numbers)
	}
	sample, _ := labelNumbers(s.examples) // newStream has checked them.
	s.stream.ordinary = findOrdinary(sample)
	return tameOutliers(sample)
}
