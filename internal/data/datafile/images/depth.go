package images

import (
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/data/picture"
)

// A pixel is a byte, which keeps only the upper half of a 16-bit level. That suits a
// photograph. But instruments often use a small part of the range, and as bytes their
// pictures are nearly blank. Such pictures are read as floats, which are then standardised.

// A depth says how many bits a picture has, and how it uses them.
type depth int

const (
	eightBits depth = iota
	sixteenBits
	// A faint picture has 16 bits, and levels that differ by less than faintSpan.
	faint
)

// faintSpan covers 16 of the 256 levels that a byte has.
const faintSpan = 1 << 12

func depthOf(p picture.Picture) depth {
	if !p.Deep() {
		return eightBits
	}
	// A picture of one level has no detail to lose.
	span := p.DeepSpan()
	if span > 0 && span < faintSpan {
		return faint
	}
	return sixteenBits
}

// countDepths returns the number of pictures that were read at each depth.
func countDepths(outcomes []outcome) map[depth]int {
	counts := map[depth]int{}
	for _, result := range outcomes {
		if result.unreadable == nil {
			counts[result.depth]++
		}
	}
	return counts
}

func mostlyFaint(counts map[depth]int) bool {
	return counts[faint] > counts[eightBits]+counts[sixteenBits]
}

// needs16Bits reports whether the pictures are to be read as floats.
func needs16Bits(outcomes []outcome, o raw.Options) bool {
	counts := countDepths(outcomes)
	switch {
	case o.Like != nil && o.Like.Pixels:
		return false
	case o.Like == nil || o.Training:
		return mostlyFaint(counts)
	}
	// An 8-bit picture has the same values either way, so no prediction depends on other pictures.
	return counts[sixteenBits]+counts[faint] > 0
}

// logDepth says what became of 16-bit pictures.
func logDepth(name string, outcomes []outcome, c conversion, o raw.Options) {
	counts := countDepths(outcomes)
	switch {
	case c.deep && o.Like == nil:
		o.Logger().Info("keeping all 16 bits of the images, since most would be nearly blank as 8-bit pixels", "data", name)
	case !c.deep && counts[faint] > 0:
		o.Logger().Warn("16-bit images that use few of their levels are nearly blank as 8-bit pixels; "+
			"spread their levels from 0 to 65535", "data", name, "count", counts[faint])
	}
}
