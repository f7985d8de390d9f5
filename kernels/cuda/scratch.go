//go:build gpu

package cuda

import "gorgonia.org/cu"

// A scratchArea is memory outside the arena, for what one op's kernels pass to each other.
// Ops run in turn, so they all use the same few areas.
type scratchArea int

const (
	leftFactor scratchArea = iota
	rightFactor
	partialResult
	scratchAreas // the number of them
)

// scratchMemory holds each area, at the largest size that an op asked for.
type scratchMemory [scratchAreas]struct {
	address cu.DevicePtr
	words   int
}

// scratch returns a kernel argument for an area of at least that many 4-byte words.
func (p *program) scratch(area scratchArea, words int) *cu.DevicePtr {
	memory := &p.scratchMemory[area]
	memory.words = max(memory.words, words)
	return &memory.address
}

// allocScratch is called once every op is bound.
func (p *program) allocScratch() (err error) {
	for i := range p.scratchMemory {
		memory := &p.scratchMemory[i]
		if memory.words == 0 {
			continue
		}
		memory.address, err = p.alloc("the model's working memory, at this batch size,", 4*memory.words)
		if err != nil {
			return err
		}
	}
	return nil
}
