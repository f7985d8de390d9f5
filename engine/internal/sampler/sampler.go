// Package sampler numbers batches. The epochs' permutations are laid end to end
// and cut into batches, so a batch's examples are a pure function of the seed and
// its number. Checkpoints rely on that function never changing.
package sampler

import "math/bits"

// A Sampler orders Len examples.
type Sampler struct {
	Seed uint64
	Len  int
	// Block, if it is set, makes an epoch a permutation of blocks of that many examples in a row.
	Block int
}

// Rows fills rows with the examples of a batch of that size.
func (s Sampler) Rows(batch int64, rows []int32) {
	count := uint64(s.Len)
	first := uint64(batch) * uint64(len(rows))
	for i := range rows {
		position := first + uint64(i)
		epoch := position / count
		key := mix(mix(s.Seed) + epoch)
		if s.Block == 0 {
			rows[i] = int32(permute(position%count, count, key))
		} else {
			rows[i] = int32(permuteBlocks(position%count, count, uint64(s.Block), key))
		}
	}
}

// permuteBlocks moves whole blocks, and leaves the examples that fill no block for the end.
// The key also chooses the example at which the first block starts, so that each epoch cuts
// the examples at other places.
func permuteBlocks(i, n, block, key uint64) uint64 {
	blocks := n / block
	if i/block < blocks {
		i = permute(i/block, blocks, key)*block + i%block
	}
	return (i + mix(^key)%n) % n
}

// Noise is the key of a batch's random masks.
func (s Sampler) Noise(batch int64) uint64 { return mix(mix(^s.Seed) + uint64(batch)) }

// permute is a Feistel network over the next power of four, repeated until the
// result is below n. It needs no table, so a worker can start at any batch.
func permute(i, n, key uint64) uint64 {
	half := max(2, (bits.Len64(n-1)+1)/2)
	mask := uint64(1)<<half - 1
	for {
		left, right := i>>half, i&mask
		for round := range uint64(6) {
			left, right = right, (left+mix(key+round<<32+right))&mask
		}
		i = left<<half | right
		if i < n {
			return i
		}
	}
}

// mix is one step of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
