// Package augment flips and shifts the pictures of a training batch. What happens to each is
// a function of the seed and the batch's number, so any worker can redo any batch. Checkpoints
// rely on that function never changing.
package augment

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
)

// Settings has the fields of engine.Augmentation, which documents them.
type Settings struct{ Flip, Shift bool }

// Any reports whether the settings change anything.
func (s Settings) Any() bool { return s.Flip || s.Shift }

// String is what --augment takes.
func (s Settings) String() string {
	switch {
	case s.Flip && s.Shift:
		return "flip,shift"
	case s.Flip:
		return "flip"
	case s.Shift:
		return "shift"
	}
	return ""
}

func isPicture(field graph.Field) bool { return field.Type == graph.Float32 && len(field.Shape) == 3 }

// Check refuses data that the settings do not suit.
func (s Settings) Check(inputs []graph.Field, target graph.Field) error {
	switch {
	case !s.Any():
		return nil
	case !slices.ContainsFunc(inputs, isPicture):
		const format = "augmentation (--augment) is for pictures, of shape [channels height width], but the data has %s"
		return fmt.Errorf(format, graph.DescribeFields(inputs))
	case len(target.Shape) > 1:
		return fmt.Errorf("augmentation (--augment) would move the pictures but not their targets, of shape %v", target.Shape)
	}
	return nil
}

// An Augmenter changes batches in place, and allocates nothing to do so.
type Augmenter struct {
	Settings
	inputs   []graph.Field
	original []float32 // This is a copy of the plane that is being changed.
}

// New returns an Augmenter for data with those inputs.
func New(settings Settings, inputs []graph.Field) *Augmenter {
	largest := 0
	for _, field := range inputs {
		if settings.Any() && isPicture(field) {
			largest = max(largest, graph.Size(field.Shape[1:]))
		}
	}
	return &Augmenter{Settings: settings, inputs: inputs, original: make([]float32, largest)}
}

// Apply changes every input that is a picture. key is the batch's random number. The pictures
// of one example move together if they have the same size.
func (a *Augmenter) Apply(key uint64, batch [][]float32) {
	for i, field := range a.inputs {
		if !a.Any() || !isPicture(field) {
			continue
		}
		height, width := field.Shape[1], field.Shape[2]
		var random rand.PCG
		random.Seed(key, 0)
		for picture := range slices.Chunk(batch[i], field.Len()) {
			flip := random.Uint64()%2 == 1
			down, right := offset(random.Uint64(), height), offset(random.Uint64(), width)
			if !a.Shift {
				down, right = 0, 0
			}
			for plane := range slices.Chunk(picture, height*width) {
				a.move(plane, width, down, right, a.Flip && flip)
			}
		}
	}
}

// offset turns a random number into a shift of up to an eighth of a side, and at least one pixel, either way.
func offset(random uint64, side int) int {
	reach := max(1, side/8)
	return int(random%uint64(2*reach+1)) - reach
}

// move fills what a shift uncovers with the nearest pixel, which suits any scale of values.
func (a *Augmenter) move(plane []float32, width, down, right int, flip bool) {
	copy(a.original, plane)
	height := len(plane) / width
	for y := range height {
		row := plane[y*width:][:width]
		from := a.original[min(max(y-down, 0), height-1)*width:][:width]
		for x := range row {
			row[x] = from[min(max(x-right, 0), width-1)]
		}
		if flip {
			slices.Reverse(row)
		}
	}
}
