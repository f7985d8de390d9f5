package memory

// A Reservation is room for many values, which start as zeros. A large one takes memory only
// where it is used. It lies outside Go's heap, so it does not raise the amount of garbage
// that the collector allows.
//
// It is freed when it is garbage itself. So keep it alive while its Values are in use.
type Reservation struct {
	Values []float32
	free   func()
}

// Reserve returns room for n values. Like make, it panics if there are not enough addresses.
func Reserve(n int) *Reservation {
	if 4*n < hugePage {
		return &Reservation{Values: Aligned(n)}
	}
	return reserveLarge(n)
}

// Free gives the memory back at once. Nothing may use the Values afterwards.
func (r *Reservation) Free() {
	if r.free != nil {
		r.free()
	}
	*r = Reservation{}
}
