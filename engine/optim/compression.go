package optim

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
