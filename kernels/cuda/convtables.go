//go:build gpu

package cuda

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gorgonia.org/cu"

	"github.com/trainer/trainer/internal/plan"
)

// A convolution's kernels do no geometry. They read it from two tables, which are made at load.
// One lists every window of every image, and the other every tap of every plane. The value that
// a tap of a window covers lies at the sum of their two offsets, unless it is in the padding.
//
// The input's gradient is a convolution too, of the output's gradient, with a window for each
// pixel of the input. If there is a stride, only some taps ever reach a given pixel. So the
// pixels are sorted into phases by which taps those are, and each phase is a product of its own.

// A convEntry is a window or a tap, as ConvEntry is in device/conv.cuh.
type convEntry struct {
	image int    // its part of an offset in the images that are read
	edges uint32 // its part of the test for padding
	other int    // its part of an offset in the filters, for a tap, or else in the other images
}

// A span is a range of a table.
type span struct{ first, count int }

// A phase is some windows, and the taps that they have.
type phase struct {
	windows, taps span
	paddingBits   uint32 // One of these is set in the sum of two entries' edges if they meet in the padding.
}

// convTables are the two tables on the GPU.
type convTables struct {
	windows, taps cu.DevicePtr
	phases        []phase
}

// A convLayout is all that the tables depend on. The forward pass and the filters' gradient
// have the same, as do many layers of a deep model.
type convLayout struct {
	plan.Geometry
	filters   int
	inputGrad bool
}

// A sweep is one axis of a phase. Its windows start at some coordinates, and its taps are shifts from there.
type sweep struct {
	size           int   // of the images that are read
	places, starts []int // for each window, its coordinate in the other images and in those that are read
	taps, shifts   []int // for each tap, its coordinate in the filter and its shift
}

// sweeps returns the phases of one axis.
func (l convLayout) sweeps(axis int) []sweep {
	in := [2]int{l.H, l.W}[axis]
	out := l.Out(axis, in)
	stride, dilation, pad := l.Stride[axis], l.Dilation[axis], l.Pad[axis]
	if !l.inputGrad {
		s := sweep{size: in}
		for place := range out {
			s.addWindow(place, place*stride-pad)
		}
		for tap := range l.Size[axis] {
			s.addTap(tap, tap*dilation)
		}
		return []sweep{s}
	}
	sweeps := make([]sweep, min(stride, in))
	for first := range sweeps {
		s := &sweeps[first]
		s.size = out
		for place := first; place < in; place += stride {
			s.addWindow(place, (place+pad)/stride)
		}
		for tap := l.Size[axis] - 1; tap >= 0; tap-- {
			if tap*dilation%stride == (first+pad)%stride {
				s.addTap(tap, -(tap * dilation / stride))
			}
		}
	}
	return sweeps
}

func (s *sweep) addWindow(place, start int) {
	s.places = append(s.places, place)
	s.starts = append(s.starts, start)
}

// addTap must be called in order of shift.
func (s *sweep) addTap(tap, shift int) {
	s.taps = append(s.taps, tap)
	s.shifts = append(s.shifts, shift)
}

// An edgeTest finds the padding at all four edges of an image with one addition.
//
// Each edge has a field of bits. A window holds there how many of its taps hang over that edge.
// A tap holds the field's largest value, less the number of taps that are nearer to the edge.
// So their sum carries into the bit above the field just if that tap hangs over.
type edgeTest struct {
	bitsUsed    int
	paddingBits uint32
}

// addAxis takes two more fields, and returns the edges of each of a sweep's windows and taps.
func (e *edgeTest) addAxis(s sweep) (ofWindows, ofTaps []uint32) {
	ofWindows = make([]uint32, len(s.starts))
	ofTaps = make([]uint32, len(s.shifts))
	addField := func(overhang func(start int) int, nearer func(tap int) int) {
		most := 0
		for i, start := range s.starts {
			most = max(most, overhang(start))
			ofWindows[i] |= uint32(overhang(start)) << e.bitsUsed
		}
		width := bits.Len(uint(most))
		for i := range ofTaps {
			ofTaps[i] |= uint32(max(0, 1<<width-1-nearer(i))) << e.bitsUsed
		}
		e.paddingBits |= 1 << (e.bitsUsed + width)
		e.bitsUsed += width + 1
	}
	shiftsBelow := func(limit int) int {
		count, _ := slices.BinarySearch(s.shifts, limit)
		return count
	}
	taps := len(s.shifts)
	addField(func(start int) int { return shiftsBelow(-start) }, func(tap int) int { return tap })
	addField(func(start int) int { return taps - shiftsBelow(s.size-start) }, func(tap int) int { return taps - 1 - tap })
	return ofWindows, ofTaps
}

// A tableMaker holds the two tables while they are made.
type tableMaker struct {
	convLayout
	windows, taps []convEntry
}

// addPhase adds the windows and the taps of a vertical and a horizontal sweep.
func (m *tableMaker) addPhase(v, h sweep) (phase, error) {
	var test edgeTest
	rowEdges, tapRowEdges := test.addAxis(v)
	colEdges, tapColEdges := test.addAxis(h)
	if test.bitsUsed > 32 {
		return phase{}, m.tooLarge()
	}

	// The forward pass reads X, and its other images are Y.
	planes, planeSize, filterStride := m.C, v.size*h.size, m.Taps()
	otherWidth, otherSize := m.OutW(), m.filters*m.OutH()*m.OutW()
	if m.inputGrad {
		planes, filterStride = m.filters, m.C*m.Taps()
		otherWidth, otherSize = m.W, m.C*m.H*m.W
	}

	var windows, taps []convEntry // of the first image, and of the first plane
	for y := range v.starts {
		for x := range h.starts {
			windows = append(windows, convEntry{
				image: v.starts[y]*h.size + h.starts[x],
				edges: rowEdges[y] | colEdges[x],
				other: v.places[y]*otherWidth + h.places[x],
			})
		}
	}
	for y := range v.shifts {
		for x := range h.shifts {
			taps = append(taps, convEntry{
				image: v.shifts[y]*h.size + h.shifts[x],
				edges: tapRowEdges[y] | tapColEdges[x],
				other: v.taps[y]*m.Size[1] + h.taps[x],
			})
		}
	}
	return phase{
		windows:     appendCopies(&m.windows, windows, m.N, planes*planeSize, otherSize),
		taps:        appendCopies(&m.taps, taps, planes, planeSize, filterStride),
		paddingBits: test.paddingBits,
	}, nil
}

func (l convLayout) tooLarge() error {
	return fmt.Errorf("cuda: a convolution's window of %d x %d, with a dilation of %v and a padding of %v, "+
		"reaches too far past the edges of its images for a GPU", l.Size[0], l.Size[1], l.Dilation, l.Pad)
}

// appendCopies adds copies of some entries to a table, each further on than the last by the two
// strides. The last entry is then repeated, because a kernel reads to the end of a slice.
func appendCopies(table *[]convEntry, entries []convEntry, copies, imageStride, otherStride int) span {
	added := span{first: len(*table), count: copies * len(entries)}
	*table = slices.Grow(*table, added.count+deepestSlice)
	var last convEntry
	for i := range copies {
		for _, e := range entries {
			last = convEntry{image: e.image + i*imageStride, edges: e.edges, other: e.other + i*otherStride}
			*table = append(*table, last)
		}
	}
	*table = append(*table, slices.Repeat([]convEntry{last}, deepestSlice)...)
	return added
}

// upload copies a table to the GPU.
func (m *tableMaker) upload(p *program, table []convEntry) (cu.DevicePtr, error) {
	words := make([]int32, 0, 4*len(table))
	for _, e := range table {
		if e.image < math.MinInt32 || e.image > math.MaxInt32 {
			return 0, m.tooLarge()
		}
		words = append(words, int32(e.image), int32(e.edges), int32(e.other), 0)
	}
	return copyToDevice(p, "a convolution's tables", words)
}

// tablesFor returns the tables of a convolution, and makes them unless an earlier op had the same.
func (p *program) tablesFor(o plan.Conv) (*convTables, error) {
	layout := convLayout{Geometry: o.Geometry, filters: o.F, inputGrad: o.Pass == plan.InputGrad}
	if tables := p.convTables[layout]; tables != nil {
		return tables, nil
	}
	maker := tableMaker{convLayout: layout}
	tables := &convTables{}
	for _, v := range layout.sweeps(0) {
		for _, h := range layout.sweeps(1) {
			added, err := maker.addPhase(v, h)
			if err != nil {
				return nil, err
			}
			tables.phases = append(tables.phases, added)
		}
	}
	var err error
	tables.windows, err = maker.upload(p, maker.windows)
	if err != nil {
		return nil, err
	}
	tables.taps, err = maker.upload(p, maker.taps)
	if err != nil {
		return nil, err
	}
	p.convTables[layout] = tables
	return tables, nil
}
