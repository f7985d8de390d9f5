package training

import "io"

// HeldData is a data source whose examples are all in memory, or have checksums of their
// own, so that a job's fingerprint can cover every one.
type HeldData interface {
	// WriteExamples writes every input as float32, and then every label as int32 or
	// every target as float32. Writes to w cannot fail.
	WriteExamples(w io.Writer)
}

// BlockedData is a data source that may be on a disk, where examples that follow each other
// are far quicker to read than scattered ones. It must have shuffled its examples itself.
type BlockedData interface {
	// BlockLen is how many examples in a row an epoch should take together, from 1 to
	// their number. It is zero if the source is in memory.
	BlockLen() int
}

// LabelledData is a data source that knows its classes by name.
type LabelledData interface {
	// ClassKeys lists the classes in the order of the model's outputs. Different
	// spellings of one class have the same key.
	ClassKeys() []string
}
