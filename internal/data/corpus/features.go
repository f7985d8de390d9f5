package corpus

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
	"github.com/trainer/trainer/internal/formats/schema"
)

// describe returns a schema for training data, with all but its labels. If the values
// are pixels, it also turns them into bytes.
func describe(e *raw.Examples, task raw.Task, o Options) (*schema.Schema, error) {
	features, err := chooseFeatures(e, o)
	if err != nil {
		return nil, err
	}
	needsColumns := e.Table != nil && (!isPlain(e) || hasIgnored(e) || task == raw.Regress)
	if features == Binned || features == Numeric && needsColumns {
		return describeTable(e, features == Binned, o.Log)
	}

	s := &schema.Schema{Input: e.Shape, Label: e.Label, LabelAt: e.LabelAt, Pixels: features == Pixels}
	// Columns that lack names of their own can only be told apart by their places.
	if haveDistinctNames(e.Columns) {
		s.Columns = e.Columns
	}
	side, square := squareSide(e.Shape)
	if !s.Pixels {
		logPlainColumns(e, o.Log)
		s.Mean, s.Scale = meanAndDeviation(e)
		// Rows of dim pixels are standardised, but they are still images to a convolution.
		if square && o.Features == "" && e.Floats == nil && e.Shape[0] >= smallestImage {
			s.Input = []int{1, side, side}
		}
		return s, nil
	}

	if err := convertTrainingPixels(e, s); err != nil {
		return nil, err
	}
	if square {
		s.Input = []int{1, side, side}
	}
	// Names such as pixel0, and a label in the first column, say nothing. Leaving them
	// out gives the same images the same file of weights, whatever format they came in.
	if allNumbered(s.Columns) && !hasIgnored(e) {
		s.Columns = nil
		if s.LabelAt == 1 {
			s.Label = ""
			s.LabelAt = 0
		}
	}
	s.Frame = findFrame(e, s)
	return s, nil
}

// smallestImage is the size of the smallest that people train on.
const smallestImage = 8 * 8

// chooseFeatures returns Pixels, Numeric or Binned.
func chooseFeatures(e *raw.Examples, o Options) (Features, error) {
	isRows := len(e.Shape) == 1
	switch {
	case o.Features == Pixels && !isPlain(e):
		return "", fmt.Errorf("%s has words, ids or missing cells, so it is not pixels; leave --features out", e.Name)
	case o.Features == Pixels && e.OnePerFile && e.Floats != nil:
		return "", fmt.Errorf("%s has 16-bit images that would be nearly blank as pixels; leave --features out", e.Name)
	case o.Features == Binned && !isRows:
		return "", fmt.Errorf("--features binned is for tables, but %s has images", e.Name)
	case o.Features != "" && o.Features != PixelsOrBinned:
		return o.Features, nil
	case o.Features == PixelsOrBinned && isRows && (e.Shape[0] < smallestImage || !looksLikePixels(e)):
		return Binned, nil
	case !looksLikePixels(e):
		return Numeric, nil
	case isRows:
		o.Log.Info("taking a square number of whole values from 0 to 255 as pixels; " +
			"--features numeric standardises them instead")
	}
	return Pixels, nil
}

// looksLikePixels reports whether the values are bytes in the shape of an image, with
// nothing to say that they are measurements.
func looksLikePixels(e *raw.Examples) bool {
	// Values that stay below this would be nearly black once they were divided by 255.
	const bright = 64
	_, square := squareSide(e.Shape)
	if e.Floats != nil || !isPlain(e) || !square && len(e.Shape) != 3 {
		return false
	}
	if e.OnePerFile {
		return true
	}
	hasOwnNames := !allNumbered(e.Columns) && len(e.Columns) < smallestImage
	return !hasOwnNames && slices.ContainsFunc(e.Bytes, func(v uint8) bool { return v >= bright })
}

// squareSide reports whether a shape is a row that could be a square image, and of what side.
func squareSide(shape []int) (side int, ok bool) {
	width := graph.Size(shape)
	side = int(math.Sqrt(float64(width)))
	return side, len(shape) == 1 && side > 1 && side*side == width
}

func haveDistinctNames(columns []string) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(columns)))
	return len(distinct) == len(columns) && !slices.Contains(columns, "")
}

// allNumbered reports whether every name has a digit in it.
func allNumbered(names []string) bool {
	for _, name := range names {
		if !strings.ContainsAny(name, "0123456789") {
			return false
		}
	}
	return true
}

// findFrame returns the frame that the examples' pictures share, or nil.
func findFrame(e *raw.Examples, s *schema.Schema) *schema.Frame {
	if !s.Pictures() || s.Input[0] != 1 {
		return nil
	}
	// The sample is spread evenly over the examples.
	const maxSample = 200
	width := graph.Size(s.Input)
	sample := make([][]uint8, min(maxSample, e.Len()))
	for i := range sample {
		example := i * e.Len() / len(sample)
		sample[i] = e.Bytes[example*width:][:width]
	}
	frame := picture.FindFrame(sample, s.Input)
	if frame != nil {
		frame.Scaled = e.Scaled
	}
	return frame
}

// meanAndDeviation returns each feature's mean and standard deviation, by Welford's
// method. A constant feature gets a deviation of 1, so that it can be divided by it.
func meanAndDeviation(e *raw.Examples) (mean, deviation []float64) {
	if e.Whole != nil {
		return wholeMeanAndDeviation(e.Whole)
	}
	n := e.Len()
	width := graph.Size(e.Shape)
	mean = make([]float64, width)
	sumOfSquares := make([]float64, width)
	for i := range n {
		for j := range width {
			x := e.At(i*width + j)
			delta := x - mean[j]
			mean[j] += delta / float64(i+1)
			// The conversion keeps a processor from fusing the product with the sum, so
			// that every node gets the same bits.
			sumOfSquares[j] += float64(delta * (x - mean[j]))
		}
	}
	deviation = make([]float64, width)
	for j := range width {
		deviation[j] = math.Sqrt(sumOfSquares[j] / float64(n))
		if deviation[j] == 0 {
			deviation[j] = 1
		}
	}
	return mean, deviation
}

// checkShape refuses examples that do not have the schema's shape. An image and a row
// of the same size count as alike. whose goes before the schema's shape in a message,
// as "the model takes" does.
func checkShape(e *raw.Examples, s *schema.Schema, whose string) error {
	if s.Table != nil {
		// A table's reader has found the columns already.
		want := len(s.Table)
		if e.Table == nil && !slices.Equal(e.Shape, []int{want}) {
			return fmt.Errorf("%s has examples of shape %v, but %s rows of %d columns", e.Name, e.Shape, whose, want)
		}
		return nil
	}
	have, want := graph.Size(e.Shape), graph.Size(s.Input)
	eitherIsRow := len(e.Shape) == 1 || len(s.Input) == 1
	isTable := e.LabelAt > 0
	switch {
	case have == want && (eitherIsRow || slices.Equal(e.Shape, s.Input)):
		return nil
	case isTable && e.Labels != nil && have == want-1:
		return fmt.Errorf("%s has %d columns, and so none for the label; trainer predict takes rows without one",
			e.Name, want)
	case isTable && e.Labels == nil && have == want+1:
		return fmt.Errorf("%s has %d columns, but %s %d; if one is the label, --label-column says which",
			e.Name, have, whose, want)
	case len(e.Shape) == 3 && len(s.Input) == 3 && e.Shape[0] == s.Input[0]:
		return fmt.Errorf("%s images of size %v, but %s has %v", whose, s.Input[1:], e.Name, e.Shape[1:])
	}
	return fmt.Errorf("%s has examples of shape %v, but %s %v", e.Name, e.Shape, whose, s.Input)
}
