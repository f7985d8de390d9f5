//go:build gpu

package cuda

import (
	"fmt"
	"math"
)

// These are as in device/product.cuh.
const (
	productThreads = 128
	sumsPerThread  = 32
	deepestSlice   = 128
)

// fullGPU is the least number of a product's blocks that keep a large GPU busy. Their threads have
// many independent sums, so it takes fewer than of other kernels.
const fullGPU = fullGrid / 2

// A tile is the part of a product's result that one block computes, as Tile is in device/product.cuh.
type tile struct{ rows, cols, sliceDepth int }

func (t tile) String() string { return fmt.Sprintf("%dx%d", t.rows, t.cols) }

// teams returns how many teams of threads share the depth.
func (t tile) teams() int { return productThreads * sumsPerThread / (t.rows * t.cols) }

// A kernelFamily is one kind of product, with a kernel for each of some tiles.
type kernelFamily struct {
	name  string
	tiles []tile
	// These are about how many instructions it takes to fetch one value of a row, and of a column.
	rowCost, colCost float64
}

var (
	matMulKernels = kernelFamily{
		name:    "matmul",
		tiles:   []tile{{64, 64, 32}, {32, 32, 64}, {16, 16, 128}},
		rowCost: 2.5,
		colCost: 2.5,
	}
	convKernels = kernelFamily{
		name:    "conv",
		tiles:   []tile{{64, 64, 16}, {16, 256, 16}, {32, 32, 64}, {16, 64, 32}, {16, 16, 128}},
		rowCost: 2.5,
		colCost: 5,
	}
)

func (f kernelFamily) kernel(t tile) string { return f.name + "_" + t.String() }

// A productShape is that of count independent products of [m, depth] by [depth, n].
type productShape struct{ count, m, n, depth int }

func (s productShape) multiplications() float64 { return float64(s.count*s.m*s.n) * float64(s.depth) }

// blocks returns how many tiles cover the results.
func (s productShape) blocks(t tile) int {
	return s.count * ceilDiv(s.m, t.rows) * ceilDiv(s.n, t.cols)
}

// instructions estimates how many each thread issues for a tile of that depth.
func (f kernelFamily) instructions(t tile, depth int) float64 {
	const (
		toStartAndStore = 400
		toMultiply      = sumsPerThread + 4 // for one k
	)
	toFetch := (float64(t.rows)*f.rowCost + float64(t.cols)*f.colCost) / productThreads // for one k
	fetched := roundUp(depth, t.sliceDepth)
	return toStartAndStore + toFetch*float64(fetched) + toMultiply*float64(ceilDiv(depth, t.teams()))
}

// choose returns the tile for a shape. Large tiles take fewer instructions in all, but small
// ones occupy more of a GPU. It takes the quickest of those that waste little.
func (f kernelFamily) choose(s productShape) tile {
	const (
		maxWaste = 1.4
		// A product with fewer multiplications leaves a GPU nearly idle, whatever it wastes.
		tiny = 1 << 18
	)
	work := func(t tile) float64 { return f.instructions(t, s.depth) * float64(s.blocks(t)) }
	leastWork := math.Inf(1)
	for _, t := range f.tiles {
		leastWork = min(leastWork, work(t))
	}
	var best tile
	leastTime := math.Inf(1)
	for _, t := range f.tiles {
		wasteful := work(t) > maxWaste*leastWork && s.multiplications() >= tiny
		time := f.instructions(t, s.depth) * float64(max(s.blocks(t), fullGPU))
		if !wasteful && time < leastTime {
			best, leastTime = t, time
		}
	}
	return best
}

// split cuts the depth of a product that would leave much of a GPU idle for long. It returns the
// number of parts, and the depth of all but the last, which is a whole number of slices.
func (f kernelFamily) split(s productShape, t tile) (splits, splitDepth int) {
	const (
		minShare = 64 // of the depth, for one thread
		// Adding up the parts takes another launch, which is about as long as this many instructions.
		launchTime = 2000
	)
	splits = max(1, min(fullGPU/s.blocks(t), s.depth/t.teams()/minShare))
	splitDepth = roundUp(ceilDiv(s.depth, splits), t.sliceDepth)
	if f.instructions(t, splitDepth)+launchTime > f.instructions(t, s.depth) {
		return 1, s.depth
	}
	return ceilDiv(s.depth, splitDepth), splitDepth
}

func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
