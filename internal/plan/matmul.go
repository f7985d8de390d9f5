package plan

// MatMul computes C[M,N] = A[M,K] x B[K,N]. A CPU sums each element in order of k, and
// a GPU in an order that the shapes decide. An epilogue follows, of which each part is
// optional: it adds Bias[N], applies Activation, and applies ActivationGrad with Activated[M,N].
type MatMul struct {
	C, A, B        Buffer
	M, N, K        int
	TransA, TransB bool // the operand is stored transposed
	Bias           Buffer
	Activation     Func // none, or one for which IsEpilogue holds
	ActivationGrad Func // none, or one for which IsActivationGrad holds
	Activated      Buffer
	Precision      Precision
}

func (o MatMul) Factors() (a, b Buffer, precision Precision) { return o.A, o.B, o.Precision }

func (o MatMul) WithFactors(a, b Buffer, precision Precision) Product {
	o.A, o.B, o.Precision = a, b, precision
	return o
}

func (o MatMul) Operands() []Operand {
	return []Operand{
		writes(o.C, o.M*o.N),
		reads(o.A, o.M*o.K),
		reads(o.B, o.K*o.N),
		optional(reads(o.Bias, o.N)),
		optional(reads(o.Activated, o.M*o.N)),
	}
}

func (o MatMul) Reference(arena []float32, _ *Args) {
	a := o.Precision.rounded(o.A.In(arena))
	b := o.Precision.rounded(o.B.In(arena))
	c := o.C.In(arena)
	for i := range o.M {
		for j := range o.N {
			sum := 0.0
			for k := range o.K {
				sum += element(a, o.M, o.K, i, k, o.TransA) * element(b, o.K, o.N, k, j, o.TransB)
			}
			if o.Bias.Len > 0 {
				sum += float64(o.Bias.In(arena)[j])
			}
			if o.Activation != "" {
				sum = o.Activation.Exact()(sum, 0)
			}
			if o.ActivationGrad != "" {
				sum = o.ActivationGrad.Exact()(sum, float64(o.Activated.In(arena)[i*o.N+j]))
			}
			c[i*o.N+j] = float32(sum)
		}
	}
}

// element returns the value in row i and column j of a matrix of that size.
func element(matrix []float32, rows, cols, i, j int, transposed bool) float64 {
	if transposed {
		return float64(matrix[j*rows+i])
	}
	return float64(matrix[i*cols+j])
}

// BatchMatMul computes C[Batch,M,N] = A[Batch,M,K] x B[Batch,K,N], which is Batch
// independent products. It has no epilogue.
type BatchMatMul struct {
	C, A, B        Buffer
	Batch, M, N, K int
	TransA, TransB bool // each matrix of the operand is stored transposed
	Precision      Precision
}

func (o BatchMatMul) Factors() (a, b Buffer, precision Precision) { return o.A, o.B, o.Precision }

func (o BatchMatMul) WithFactors(a, b Buffer, precision Precision) Product {
	o.A, o.B, o.Precision = a, b, precision
	return o
}

func (o BatchMatMul) Operands() []Operand {
	return []Operand{
		writes(o.C, o.Batch*o.M*o.N),
		reads(o.A, o.Batch*o.M*o.K),
		reads(o.B, o.Batch*o.K*o.N),
	}
}

// Product returns the i'th product of the batch.
func (o BatchMatMul) Product(i int) MatMul {
	matrix := func(b Buffer, size int) Buffer { return Buffer{Offset: b.Offset + i*size, Len: size} }
	return MatMul{
		C:         matrix(o.C, o.M*o.N),
		A:         matrix(o.A, o.M*o.K),
		B:         matrix(o.B, o.K*o.N),
		M:         o.M,
		N:         o.N,
		K:         o.K,
		TransA:    o.TransA,
		TransB:    o.TransB,
		Precision: o.Precision,
	}
}

func (o BatchMatMul) Reference(arena []float32, args *Args) {
	for i := range o.Batch {
		o.Product(i).Reference(arena, args)
	}
}
