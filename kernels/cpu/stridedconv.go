package cpu

import (
	"math"

	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/plan"
)

// strided is the convMethod for windows with a stride. It multiplies the cells where they lie, and
// its points are the taps themselves.
//
// In an InputGrad, each phase of the stride in X is reached by other taps. So it is computed as one
// convolution of stride 1 for each phase. The other passes have only one phase.
type strided struct {
	*blockedConv
	inStride, outStride [2]int
	phases              []phase
	tapOrder            []int // the tap of each point
}

// A phase is every outStride'th pixel of out, from first on. The i'th of them along an axis
// reads in at i*inStride + shift, with a shift for each of its taps.
type phase struct {
	first      [2]int
	shifts     [][2]int
	firstPoint int
}

// suitsStrided reports whether the window has a stride, and no larger one than it makes use of.
func suitsStrided(g plan.Geometry) bool {
	return g.Stride != [2]int{1, 1} && g.Stride[0]*g.Stride[1] <= max(4, g.Taps()) && g.OutH()*g.OutW() >= 8
}

func newStrided(c *blockedConv) *strided {
	d := &strided{blockedConv: c, inStride: c.Stride, outStride: [2]int{1, 1}}
	if c.Pass == plan.InputGrad {
		d.inStride, d.outStride = d.outStride, d.inStride
	}
	for i := range d.outStride[0] * d.outStride[1] {
		p := phase{first: [2]int{i / d.outStride[1], i % d.outStride[1]}, firstPoint: len(d.tapOrder)}
		for tap := range c.Taps() {
			down, reachesRow := d.shift(0, p.first[0], tap/c.Size[1])
			across, reachesColumn := d.shift(1, p.first[1], tap%c.Size[1])
			if reachesRow && reachesColumn {
				p.shifts = append(p.shifts, [2]int{down, across})
				d.tapOrder = append(d.tapOrder, tap)
			}
		}
		if p.shifts != nil {
			d.phases = append(d.phases, p)
		}
	}
	return d
}

// shift returns where along an axis the first pixel of a phase reads in through a tap, if it does.
func (d *strided) shift(axis, first, tap int) (shift int, reaches bool) {
	offset := d.At(axis, 0, tap)
	if d.Pass != plan.InputGrad {
		return offset, true
	}
	return (first - offset) / d.Stride[axis], (first-offset)%d.Stride[axis] == 0
}

func (*strided) name() string   { return "strided" }
func (d *strided) points() int  { return d.Taps() }
func (d *strided) rowUnit() int { return d.outStride[0] }

func (d *strided) pack(points []float32, step int, taps []float32) {
	for point, tap := range d.tapOrder {
		copy(points[point*step:][:squareLen], taps[tap*squareLen:])
	}
}

func (d *strided) unpack(taps, points []float32, step int) {
	for point, tap := range d.tapOrder {
		copy(taps[tap*squareLen:][:squareLen], points[point*step:])
	}
}

// A grid is the pixels that one phase has in a span, with the frame of in that all phases read.
type grid struct {
	frame
	count [2]int
	least [2]int // the smallest shift
}

func (d *strided) gridOf(s span) grid {
	g := grid{frame: frame{images: s.images, stride: d.inStride}}
	from, to := [2]int{s.top, 0}, [2]int{s.bottom, d.out.size[1]}
	for axis := range 2 {
		least, most := math.MaxInt, math.MinInt
		for _, p := range d.phases {
			for _, shift := range p.shifts {
				least, most = min(least, shift[axis]), max(most, shift[axis])
			}
		}
		g.least[axis] = least
		g.count[axis] = ceilDiv(to[axis]-from[axis], d.outStride[axis])
		g.corner[axis] = from[axis]/d.outStride[axis]*d.inStride[axis] + least
		g.size[axis] = (g.count[axis]-1)*d.inStride[axis] + most - least + 1
	}
	return g
}

// window returns the offset of the cell at which a pixel's window starts.
func (g grid) window(image, y, x int) int { return g.at(image, y*g.stride[0], x*g.stride[1]) }

// tap returns the distance from there to the cell that a shift reads.
func (g grid) tap(shift [2]int) int { return g.at(0, shift[0]-g.least[0], shift[1]-g.least[1]) }

// cover lays tiles of that height over the windows. A tile takes consecutive cells, and so wastes
// some rows where it passes from one row of pixels to the next. It returns the first window of
// each tile, and for each pixel its row among those of all the tiles.
func (g grid) cover(height int) (starts, rows []int) {
	for image := range g.images {
		for y := range g.count[0] {
			for x := range g.count[1] {
				at := g.window(image, y, x)
				if starts == nil || at >= starts[len(starts)-1]+height*cellLen {
					starts = append(starts, at)
				}
				last := len(starts) - 1
				rows = append(rows, last*height+(at-starts[last])/cellLen)
			}
		}
	}
	return starts, rows
}

func (d *strided) slidingPiece(s span) *piece {
	g := d.gridOf(s)
	height := cellTileHeight(func(height int) int {
		starts, _ := g.cover(height)
		return len(starts) * height
	})
	starts, rows := g.cover(height)
	tileLen := height * cellLen
	phaseLen := len(starts) * tileLen
	p := &piece{span: s, inMap: g.cellMap(d.in, height)}
	p.outMap = newCellMap(d.out, s, len(d.phases)*phaseLen, func(image, y, x int) int {
		y -= s.top
		pixel := (image*g.count[0]+y/d.outStride[0])*g.count[1] + x/d.outStride[1]
		for i, phase := range d.phases {
			if phase.first == [2]int{y % d.outStride[0], x % d.outStride[1]} {
				return i*phaseLen + rows[pixel]*cellLen
			}
		}
		return nowhere
	})

	var products []*simd.CellProduct
	for i, phase := range d.phases {
		var runs []int32
		for _, shift := range phase.shifts {
			for block := range d.inBlocks {
				runs = append(runs, int32(g.tap(shift)+block*p.inMap.blockLen))
			}
		}
		var tiles tileList
		for block := range d.outBlocks {
			for t, start := range starts {
				tiles.add(block*p.outMap.blockLen+i*phaseLen+t*tileLen, start, d.pointAt(block, phase.firstPoint, 0))
			}
		}
		products = append(products, tiles.in(simd.CellProduct{Rows: height, Runs: simd.NewOffsets(runs), Depth: cellLen}))
	}
	p.compute = func(m pieceMemory) {
		for _, product := range products {
			d.loops.MultiplyCells(product, m.out, m.in, m.points, false, m.ahead)
		}
	}
	return p
}

// filterGradPiece has a run for each row of out.
func (d *strided) filterGradPiece(s span) *piece {
	g := d.gridOf(s)
	out := frame{images: s.images, corner: [2]int{s.top, 0}, size: g.count, stride: [2]int{1, 1}}
	p := &piece{span: s, inMap: g.cellMap(d.in, 0), outMap: out.cellMap(d.out, 0)}
	var runs []int32
	for image := range s.images {
		for y := range g.count[0] {
			runs = append(runs, int32(g.window(image, y, 0)))
		}
	}
	var tiles tileList
	for point, shift := range d.phases[0].shifts {
		d.addFilterGradTiles(&tiles, point, g.tap(shift), p.inMap.blockLen, 0, p.outMap.blockLen)
	}
	product := tiles.in(simd.CellProduct{Transposed: true, Rows: cellLen, Runs: simd.NewOffsets(runs), Depth: g.count[1]})
	p.compute = func(m pieceMemory) { d.loops.MultiplyCells(product, m.points, m.in, m.out, m.resume, m.ahead) }
	return p
}
