package simd

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// bf16Loops lists those that this processor has, the fastest first. It must have AVX-512.
func bf16Loops() []*BF16 {
	if !cpu.X86.HasAVX512BF16 || !cpu.X86.HasAVX512BW {
		return nil
	}
	vectors := BF16{
		Name:            "avx512 bf16",
		Enable:          func() bool { return true },
		Along:           checkedPairs(pairsAlong, TileLines, StepDepth),
		AlongTransposed: checkedPairs(pairsAlongTransposed, TileLines, StepDepth),
		Down:            checkedPairs(pairsDown, StepDepth, TileLines),
		DownTransposed:  checkedPairs(pairsDownTransposed, StepDepth, TileLines),
		Multiply: func(c []float32, strideC int, a, b []float32, panels int) {
			const rows = 8 // The assembly computes this many.
			checkPanels(c, strideC, a, b, panels)
			for i := 0; i < PanelLines; i += rows {
				multiplyBF16AVX512(&c[i*strideC], strideC, &a[i*TileLines], &b[0], len(a)/StepWords, panels)
			}
		},
	}
	if !cpu.X86.HasAMXTile || !cpu.X86.HasAMXBF16 {
		return []*BF16{&vectors}
	}
	tiles := vectors
	tiles.Name = "amx bf16"
	tiles.Enable = sync.OnceValue(enableAMX)
	tiles.Multiply = func(c []float32, strideC int, a, b []float32, panels int) {
		checkPanels(c, strideC, a, b, panels)
		multiplyAMX(&c[0], strideC, &a[0], &b[0], len(a)/StepWords, panels)
	}
	return []*BF16{&tiles, &vectors}
}

// Assembly checks no bounds. So these index the last value that it will reach.

func checkedPairs(loop func(tile, src *float32, stride int), rows, cols int) PairsFunc {
	return func(tile, src []float32, stride int) {
		_ = tile[TileWords-1]
		_ = src[(rows-1)*stride+cols-1]
		loop(&tile[0], &src[0], stride)
	}
}

func checkPanels(c []float32, strideC int, a, b []float32, panels int) {
	_ = c[(PanelLines-1)*strideC+panels*PanelLines-1]
	_ = a[StepWords-1]
	_ = b[panels*len(a)-1]
}
