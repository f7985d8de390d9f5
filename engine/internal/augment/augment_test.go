package augment

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/compiler/graph"
)

const side, examples = 16, 1000

var inputs = []graph.Field{{Name: "price", Shape: []int{1}}, {Name: "picture", Shape: []int{2, side, side}}}

// coordinates is a batch whose pictures hold each pixel's row in one channel, and its column in the other.
func coordinates() [][]float32 {
	picture := make([]float32, 2*side*side)
	for i := range side * side {
		picture[i], picture[side*side+i] = float32(i/side), float32(i%side)
	}
	return [][]float32{slices.Repeat([]float32{7}, examples), slices.Repeat(picture, examples)}
}

func TestEveryFlipAndShiftHappensAndNothingElse(t *testing.T) {
	const shifts = 5 * 5 // A picture moves by up to 2 pixels each way.
	for settings, ways := range map[Settings]int{{}: 1, {Flip: true}: 2, {Shift: true}: shifts, {Flip: true, Shift: true}: 2 * shifts} {
		batch := coordinates()
		New(settings, inputs).Apply(1, batch)
		require.Equal(t, coordinates()[0], batch[0])
		seen := map[string]bool{}
		for picture := range slices.Chunk(batch[1], 2*side*side) {
			rows, columns := picture[:side*side], picture[side*side:]
			flipped := columns[0] > columns[side-1]
			if flipped {
				for row := range slices.Chunk(columns, side) {
					slices.Reverse(row)
				}
			}
			const middle = side / 2
			down, right := middle-int(rows[middle*side]), middle-int(columns[middle])
			for i := range rows {
				if int(rows[i]) != min(max(i/side-down, 0), side-1) || int(columns[i]) != min(max(i%side-right, 0), side-1) {
					t.Fatalf("%v: pixel %d is not moved by %d and %d", settings, i, down, right)
				}
			}
			seen[fmt.Sprint(flipped, down, right)] = true
		}
		require.Len(t, seen, ways, settings)
	}
}

func TestTheResultFollowsFromTheKeyAlone(t *testing.T) {
	a := New(Settings{Flip: true, Shift: true}, inputs)
	first, other, again := coordinates(), coordinates(), coordinates()
	a.Apply(1, first)
	a.Apply(2, other)
	a.Apply(1, again)
	require.True(t, slices.Equal(first[1], again[1]))
	require.False(t, slices.Equal(first[1], other[1]))
	require.Zero(t, testing.AllocsPerRun(1, func() { a.Apply(3, other) }))
}

func TestOnlyPicturesWithPlainTargetsAreAugmented(t *testing.T) {
	flip, label := Settings{Flip: true}, graph.Field{Type: graph.Int32}
	require.NoError(t, flip.Check(inputs, label))
	require.ErrorContains(t, flip.Check(inputs[:1], label), "is for pictures")
	require.ErrorContains(t, flip.Check(inputs, graph.Field{Shape: []int{side, side}}), "not their targets")
}
