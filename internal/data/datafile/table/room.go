package table

import "github.com/trainer/trainer/internal/support/memory"

// checkRoom refuses a table that will not fit in memory, as soon as its first rows show that.
// It looks again each time that the values have doubled.
func (r *Reader) checkRoom() error {
	const (
		firstCheck = 1 << 18 // values
		floatBytes = 8
		indexBytes = 4
		// textBytes is about what a feature needs for a text, apart from its contents.
		textBytes = 80
	)
	values := r.Examples.Count()
	if values < max(firstCheck, 2*r.roomCheckedAt) {
		return nil
	}
	r.roomCheckedAt = values

	valueBytes := 1
	if r.Examples.Floats != nil {
		valueBytes = floatBytes
	}
	var indexes, texts int
	for _, f := range r.read {
		if f.texts != nil {
			valueBytes = floatBytes
			indexes++
		}
		texts += len(f.texts)
	}
	expected := max(r.rows, r.ExpectedRows(r.rows))
	held := cap(r.Examples.Bytes) + floatBytes*cap(r.Examples.Floats)
	needed := max(0, expected*len(r.read)*valueBytes-held) + (expected-r.rows)*indexes*indexBytes
	// Nothing says how many different texts there will be, but they may double by the next look.
	needed += texts * textBytes * min(r.rows, expected-r.rows) / r.rows
	return memory.Check("the data", needed)
}
