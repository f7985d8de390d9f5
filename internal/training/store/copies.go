package store

// copies moves vectors between a store and the device of a lone process, on the store's threads.
type copies struct {
	out, in    []float32 // These are the operands of the running loop.
	copy, pack *loop
}

func newCopies(config Config) *copies {
	c := new(copies)
	codec := config.Share.Codec
	c.copy = newLoop(config, func(from, to int) { copy(c.out[from:to], c.in[from:to]) })
	c.pack = newLoop(config, func(from, to int) { codec.Pack(c.out, from, c.in[from:to]) })
	return c
}

// CopyWeights writes out the current weights.
func (s *Store) CopyWeights(into []float32) {
	s.copies.out = into
	s.copies.in = s.weights.Values
	s.copies.copy.run(0, len(into))
}

// Pack returns a copy of a gradient, in the form that Commit takes.
func (s *Store) Pack(gradient []float32) *Vector {
	packed := s.config.Pool.Get(s.config.Share.Codec.Words())
	s.copies.out = packed.Values
	s.copies.in = gradient
	s.copies.pack.run(0, len(gradient))
	return packed
}
