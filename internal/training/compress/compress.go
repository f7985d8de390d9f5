// Package compress packs gradients, and changes to the weights, into fewer bytes.
//
// A vector is rounded in blocks of 256 values. A block's result depends on nothing outside
// it, and no error is carried over to the next step. So any worker gives a batch the same
// bits, wherever the shards are cut between blocks.
//
// The packed form is held in 4-byte words, so that it travels as any other vector does:
//
//	bf16:  block, block, ..., exact values      block: 256 halves
//	int8:  block, block, ..., exact values      block: a float32 scale, then 256 bytes
//
// The last block may be short, and is padded to a whole word. A value that is not finite,
// or that rounds to infinity, is not finite when it is unpacked.
package compress

import (
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/support/floats"
)

// Block is the number of values that are rounded together.
const Block = 256

// A Codec packs vectors of one length. Its methods take a part of such a vector, given by
// its values and the index of the first. A part must not cut a block.
type Codec struct {
	format  optim.Compression
	rounded int // This many values come first, and the rest stay exact.
	length  int
}

// New returns a codec that rounds the first of a vector's values. With no format it rounds
// none, and the packed form is the vector itself.
func New(format optim.Compression, rounded, length int) Codec {
	if format == "" {
		rounded = 0
	}
	return Codec{format: format, rounded: rounded, length: length}
}

// BlockLen returns Block, or 1 if the codec has no format.
func (c Codec) BlockLen() int {
	if c.format == "" {
		return 1
	}
	return Block
}

// Words returns the length of a packed vector.
func (c Codec) Words() int { return c.Offset(c.length) }

// Offset returns the number of words that the values before that index take.
func (c Codec) Offset(index int) int {
	rounded := min(index, c.rounded)
	exact := index - rounded
	if c.format == optim.BF16 {
		return ceilDiv(rounded, 2) + exact
	}
	scales := ceilDiv(rounded, Block)
	return scales + ceilDiv(rounded, 4) + exact
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// roundedIn returns how many values of a part are rounded. They come first.
func (c Codec) roundedIn(first int, values []float32) int {
	return min(len(values), max(0, c.rounded-first))
}

// wordsOf returns where count values lie in a packed vector.
func (c Codec) wordsOf(packed []float32, first, count int) []float32 {
	return packed[c.Offset(first):c.Offset(first+count)]
}

// Pack writes a part into its place in a packed vector.
func (c Codec) Pack(packed []float32, first int, values []float32) {
	rounded := c.roundedIn(first, values)
	for at := 0; at < rounded; at += Block {
		block := values[at:min(at+Block, rounded)]
		words := c.wordsOf(packed, first+at, len(block))
		words[len(words)-1] = 0 // It may end in padding.
		if c.format == optim.BF16 {
			simd.Best.ToBF16(floats.Halves(words), block)
		} else {
			packInt8(words, block)
		}
	}
	copy(c.wordsOf(packed, first+rounded, len(values)-rounded), values[rounded:])
}

func packInt8(words, block []float32) {
	const (
		largestCode = 127
		// The factor for a block of smaller values might overflow, so they count as zeros.
		negligible = 0x1p-100
	)
	largest := simd.Best.Largest(block)
	words[0] = largest / largestCode
	if largest < negligible || !floats.Finite(largest) {
		// Zero times a scale that is not finite is NaN, so the receiver sees the fault.
		clear(words[1:])
		return
	}
	simd.Best.ToInt8(floats.Int8s(words[1:]), block, largestCode/largest)
}

var (
	add      = simd.Best.Map(plan.Add)
	subtract = simd.Best.Map(plan.Sub)
)

// Add adds a packed gradient to a part of a sum.
func (c Codec) Add(sum []float32, first int, packed []float32) {
	rounded := c.addRounded(sum, sum, first, packed)
	if exact := sum[rounded:]; len(exact) > 0 {
		add(exact, exact, c.wordsOf(packed, first+rounded, len(exact)))
	}
}

// PackChange writes a part of the change that leads from old to weights, and spoils weights.
// A change holds the differences of the rounded values, and the exact values themselves.
func (c Codec) PackChange(change []float32, first int, weights, old []float32) {
	rounded := c.roundedIn(first, weights)
	if rounded > 0 {
		subtract(weights[:rounded], weights[:rounded], old[:rounded])
	}
	c.Pack(change, first, weights)
}

// Apply writes a part of the weights that follow old, given their packed change.
func (c Codec) Apply(weights, old []float32, first int, change []float32) {
	rounded := c.addRounded(weights, old, first, change)
	copy(weights[rounded:], c.wordsOf(change, first+rounded, len(weights)-rounded))
}

// addRounded sets out = x + packed for the rounded values of a part, and returns their number.
func (c Codec) addRounded(out, x []float32, first int, packed []float32) int {
	rounded := c.roundedIn(first, out)
	for at := 0; at < rounded; at += Block {
		end := min(at+Block, rounded)
		words := c.wordsOf(packed, first+at, end-at)
		if c.format == optim.BF16 {
			simd.Best.AddBF16(out[at:end], x[at:end], floats.Halves(words))
		} else {
			simd.Best.AddInt8(out[at:end], x[at:end], floats.Int8s(words[1:]), words[0])
		}
	}
	return rounded
}

// MaxChanges returns how many packed changes take fewer bytes than the weights do.
func MaxChanges(format optim.Compression) int {
	switch format {
	case optim.BF16:
		return 1
	case optim.Int8:
		return 3
	}
	return 0
}
