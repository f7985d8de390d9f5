package plan

// A Pass is one of the three products of a convolution.
type Pass int

const (
	Forward    Pass = iota // Y from X and Filters
	InputGrad              // X from Y and Filters
	FilterGrad             // Filters from X and Y
)

// Conv relates X[N,C,H,W], Filters[F,C,Size] and Y[N,F,OutH,OutW], with zeros as
// padding. Forward adds Bias[F] and applies Activation. FilterGrad writes Groups
// sets of Filters, each summed over its share of the images, so that the work can
// be parallel and still have one order.
type Conv struct {
	Geometry
	Pass          Pass
	X, Filters, Y Buffer
	F, Groups     int
	Bias          Buffer
	Activation    Func
	Precision     Precision
}

// factors returns the fields of the two buffers that the pass reads.
func (o *Conv) factors() (a, b *Buffer) {
	switch o.Pass {
	case InputGrad:
		return &o.Y, &o.Filters
	case FilterGrad:
		return &o.X, &o.Y
	}
	return &o.X, &o.Filters
}

func (o Conv) Factors() (a, b Buffer, precision Precision) {
	first, second := o.factors()
	return *first, *second, o.Precision
}

func (o Conv) WithFactors(a, b Buffer, precision Precision) Product {
	first, second := o.factors()
	*first, *second, o.Precision = a, b, precision
	return o
}

func (o Conv) Operands() []Operand {
	return []Operand{
		{Buffer: o.X, Need: o.N * o.C * o.H * o.W, Written: o.Pass == InputGrad},
		{Buffer: o.Filters, Need: max(1, o.Groups) * o.F * o.C * o.Taps(), Written: o.Pass == FilterGrad},
		{Buffer: o.Y, Need: o.N * o.F * o.OutH() * o.OutW(), Written: o.Pass == Forward},
		optional(reads(o.Bias, o.F)),
	}
}

// Group returns the images that a set of FilterGrad's results covers.
func (o Conv) Group(i int) (from, to int) { return o.N * i / o.Groups, o.N * (i + 1) / o.Groups }

func (o Conv) Reference(arena []float32, _ *Args) {
	x, filters, y := o.X.In(arena), o.Filters.In(arena), o.Y.In(arena)
	result := y
	switch o.Pass {
	case InputGrad:
		result = x
	case FilterGrad:
		result = filters
	}

	x = o.Precision.rounded(x)
	filters = o.Precision.rounded(filters)
	y = o.Precision.rounded(y)
	sums := make([]float64, len(result))
	o.eachTerm(func(atX, atFilters, atY int) {
		switch o.Pass {
		case Forward:
			sums[atY] += float64(x[atX]) * float64(filters[atFilters])
		case InputGrad:
			sums[atX] += float64(y[atY]) * float64(filters[atFilters])
		case FilterGrad:
			sums[atFilters] += float64(x[atX]) * float64(y[atY])
		}
	})

	outSize := o.OutH() * o.OutW()
	for i, sum := range sums {
		if o.Bias.Len > 0 {
			sum += float64(o.Bias.In(arena)[i/outSize%o.F])
		}
		if o.Activation != "" {
			sum = o.Activation.Exact()(sum, 0)
		}
		result[i] = float32(sum)
	}
}

// eachTerm visits every term Y[atY] += X[atX] x Filters[atFilters] of the forward pass. For
// FilterGrad, atFilters lies in the set of filters that belongs to the image's group.
func (o Conv) eachTerm(visit func(atX, atFilters, atY int)) {
	o.Groups = max(1, o.Groups)
	outSize := o.OutH() * o.OutW()
	for out := range outSize {
		taps := o.tapsOf(out)
		for group := range o.Groups {
			firstFilter := 0
			if o.Pass == FilterGrad {
				firstFilter = group * o.F
			}
			from, to := o.Group(group)
			for n := from; n < to; n++ {
				for f := range o.F {
					for c := range o.C {
						for tap, at := range taps {
							if at == inPadding {
								continue
							}
							atX := (n*o.C+c)*o.H*o.W + at
							atFilters := ((firstFilter+f)*o.C+c)*len(taps) + tap
							atY := (n*o.F+f)*outSize + out
							visit(atX, atFilters, atY)
						}
					}
				}
			}
		}
	}
}
