package simd

// sparseRows is indexed by the vectors across, less four.
var sparseRows = [...]func(c, a, b *float32, indexes *int32, count, cols, strideB int){
	sparse4, sparse5, sparse6, sparse7, sparse8, sparse9, sparse10, sparse11, sparse12, sparse13, sparse14,
}

// setBits holds, a byte each, the positions of the bits that are set in its index.
var setBits = func() (table [256]uint64) {
	for flags := range table {
		for bit := 7; bit >= 0; bit-- {
			if flags>>bit&1 != 0 {
				table[flags] = table[flags]<<8 | uint64(bit)
			}
		}
	}
	return table
}()

func sparseRow(c, a, b []float32, indexes []int32) {
	const widest = 8 * 14
	n := len(c)
	_, _ = b[len(a)*n-1], indexes[len(a)+7]
	count := nonzeroAVX2(&indexes[0], a, &setBits[0])
	strips := (n + widest - 1) / widest
	for i := range strips {
		from, to := n*i/strips, n*(i+1)/strips
		sparseRows[(to-from+7)/8-4](&c[from], &a[0], &b[from], &indexes[0], count, to-from, n)
	}
}
