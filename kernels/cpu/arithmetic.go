package cpu

import (
	"runtime"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/device/simd"
)

// Nodes compare their arithmetic, to find out whether they would compute the same bits.

// arithmeticOf names the arithmetic of a Set's usual kernels.
func arithmeticOf(set *simd.Set) string { return runtime.GOARCH + "/" + set.Arithmetic }

// uses records that the program has a kernel that does not round as the usual one for its op does.
func (p *program) uses(kernel string) {
	if !slices.Contains(p.unusual, kernel) {
		p.unusual = append(p.unusual, kernel)
	}
}

// Arithmetic is the device's, followed by the kernels that round in their own way.
func (p *program) Arithmetic() string {
	names := []string{arithmeticOf(p.set)}
	names = append(names, slices.Sorted(slices.Values(p.unusual))...)
	return strings.Join(names, ", ")
}

// Fallback is nil, since a CPU's kernels need nothing that could be missing.
func (p *program) Fallback() error { return nil }
