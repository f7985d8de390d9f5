package optim

import "fmt"

// A Compression says how gradients and updates are rounded, so that they take fewer bytes
// on a network. Weights and moments stay float32.
type Compression string

const (
	// NoCompression is the same as the empty string.
	NoCompression Compression = "none"
	// BF16 rounds each value to a bfloat16, which halves its size.
	BF16 Compression = "bf16"
	// Int8 rounds each value to one byte. Every 256 values share a scale.
	Int8 Compression = "int8"
)

// Check refuses a Compression that is not one of those above.
func (c Compression) Check() error {
	switch c {
	case "", NoCompression, BF16, Int8:
		return nil
	}
	return fmt.Errorf("unknown compression %.80q: use none, bf16 or int8", c)
}
