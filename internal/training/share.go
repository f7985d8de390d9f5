package training

import (
	"math/bits"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/training/compress"
)

// A Share is the part of a job's weights that one shard holds. It is some stripes of the
// flat vector, laid end to end. It may be empty.
type Share struct {
	Stripes []Stripe
	Len     int
	// Codec packs the share's part of a gradient, or of a change to the weights.
	Codec compress.Codec
}

// A Stripe is the weights From up To, which lie At that index of their share.
type Stripe struct{ From, To, At int }

// maxStripes is the number of stripes in a share of a large model.
const maxStripes = 16

// Share returns what one of that many shards holds. The weights are cut evenly into
// stripes, which go to the shards in turn. So each bucket of a gradient keeps every shard's
// link busy. A job of version 1 has one stripe for each shard, as its older nodes expect.
func (s Spec) Share(shard, shards int) Share {
	// No cut may fall within a block that is rounded together.
	unit := 1
	if s.Compression != "" {
		unit = compress.Block
	}
	units := (s.Weights + unit - 1) / unit
	rounds := 1
	if s.Version() > 1 && shards > 1 {
		rounds = min(maxStripes, max(1, units/shards))
	}
	start := func(stripe int) int { return min(s.Weights, unit*mulDiv(units, stripe, rounds*shards)) }

	var share Share
	for round := range rounds {
		stripe := round*shards + shard
		from, to := start(stripe), start(stripe+1)
		share.Stripes = append(share.Stripes, Stripe{From: from, To: to, At: share.Len})
		share.Len += to - from
	}
	share.Codec = compress.New(s.Compression, share.Before(s.trained()), share.Len)
	return share
}

// mulDiv returns a*b/c, though a*b may overflow. b must not be above c.
func mulDiv(a, b, c int) int {
	high, low := bits.Mul64(uint64(a), uint64(b))
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int(quotient)
}

// trained returns the number of weights before the first running average.
func (s Spec) trained() int {
	for _, span := range s.Spans(0, s.Weights) {
		if span.Role != graph.Trained {
			return span.From
		}
	}
	return s.Weights
}

// Before returns how many of the share's weights come before that index of the flat vector.
func (s Share) Before(index int) int {
	count := 0
	for _, stripe := range s.Stripes {
		count += min(max(index, stripe.From), stripe.To) - stripe.From
	}
	return count
}

// Gather copies the share out of a flat vector.
func (s Share) Gather(share, flat []float32) {
	for _, stripe := range s.Stripes {
		copy(share[stripe.At:], flat[stripe.From:stripe.To])
	}
}

// Scatter copies the share into its places in a part of a flat vector, which starts at index first.
func (s Share) Scatter(part []float32, first int, share []float32) {
	for _, stripe := range s.Stripes {
		from := max(stripe.From, first)
		to := min(stripe.To, first+len(part))
		if from < to {
			copy(part[from-first:to-first], share[stripe.At+from-stripe.From:])
		}
	}
}

// Pack writes the share's part of a bucket into a packed gradient. The bucket starts at
// index first of the flat vector.
func (s Share) Pack(packed []float32, first int, bucket []float32) {
	for _, stripe := range s.Stripes {
		from := max(stripe.From, first)
		to := min(stripe.To, first+len(bucket))
		if from < to {
			s.Codec.Pack(packed, stripe.At+from-stripe.From, bucket[from-first:to-first])
		}
	}
}

// SpansOf divides a share by the job's segments.
func (s Spec) SpansOf(share Share) []Span {
	var spans []Span
	for _, span := range s.Spans(0, s.Weights) {
		span.From, span.To = share.Before(span.From), share.Before(span.To)
		if span.From < span.To {
			spans = append(spans, span)
		}
	}
	return spans
}
