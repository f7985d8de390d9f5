package simd

// Norms are the loops from which batch norm is made.
type Norms struct {
	// Sums returns the sums of a-centreA and of (a-centreA) x (b-centreB). Their order depends
	// only on the length.
	Sums func(a, b []float32, centreA, centreB float32) (sum, dot float32)
	// Combine applies a Combination to each pair of values. out may be the same slice as a or b.
	Combine func(out, a, b []float32, c Combination)
}

// A Combination is max((a - Centre) x ScaleA + Shift + b x ScaleB, Floor). It keeps a NaN.
type Combination struct{ Centre, ScaleA, Shift, ScaleB, Floor float32 }

var portableNorms = Norms{Sums: sums, Combine: combine}

func sums(a, b []float32, centreA, centreB float32) (float32, float32) {
	var plain, products [8]float32
	for i, v := range a {
		plain[i%8] += v - centreA
		products[i%8] += float32((v - centreA) * (b[i] - centreB))
	}
	return sum(plain[:]), sum(products[:])
}

func combine(out, a, b []float32, c Combination) {
	for i := range out {
		out[i] = max(float32((a[i]-c.Centre)*c.ScaleA)+c.Shift+float32(b[i]*c.ScaleB), c.Floor)
	}
}
