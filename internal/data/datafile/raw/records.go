package raw

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// Records are examples of one size that lie end to end in a file. Many goroutines may read at once.
type Records struct {
	Layout
	File io.ReaderAt
	// Path is what messages call the file.
	Path string
	// These are Len of the file's records, from number First on.
	First, Len int
}

// Read fills a buffer with whole records, from example number first on. It checks each of them.
func (r Records) Read(first int, buffer []byte) error {
	_, err := r.File.ReadAt(buffer, int64(r.First+first)*int64(r.Size()))
	if err != nil {
		return fmt.Errorf("cannot read the cache %s: %w", r.Path, AsTruncation(err))
	}
	for record := range slices.Chunk(buffer, r.Size()) {
		if binary.LittleEndian.Uint32(record[r.checksumAt():]) != r.checksum(record) {
			return r.Damaged()
		}
	}
	return nil
}

// Damaged returns the error for a record that is not as it was written.
func (r Records) Damaged() error {
	return fmt.Errorf("the cache %s is damaged; delete it, and the next run will build it again", r.Path)
}

// Each calls use with every record, in order.
func (r Records) Each(use func(record []byte)) error {
	const bufferBytes = 1 << 20
	size := r.Size()
	atOnce := max(1, bufferBytes/size)
	buffer := make([]byte, atOnce*size)
	for first := 0; first < r.Len; first += atOnce {
		count := min(atOnce, r.Len-first)
		if err := r.Read(first, buffer[:count*size]); err != nil {
			return err
		}
		for i := range count {
			use(buffer[i*size:][:size])
		}
	}
	return nil
}

// A Layout says how a record is stored. It has its label's class in 4 bytes and its label's
// number in 8, then its values, and then the CRC-32C of all that. All are little-endian.
type Layout struct {
	Values int
	// Narrow says that each value is one byte, and not a float64.
	Narrow bool
}

const (
	classBytes = 4
	labelBytes = classBytes + floatBytes
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Size is the number of bytes in a record.
func (l Layout) Size() int { return l.checksumAt() + crc32.Size }

func (l Layout) checksum(record []byte) uint32 {
	return crc32.Checksum(record[:l.checksumAt()], castagnoli)
}

func (l Layout) checksumAt() int {
	if l.Narrow {
		return labelBytes + l.Values
	}
	return labelBytes + floatBytes*l.Values
}

// Write stores an example in a record. Its only error is ErrNotBytes.
func (l Layout) Write(record []byte, e *Example) error {
	binary.LittleEndian.PutUint32(record, uint32(e.Class))
	binary.LittleEndian.PutUint64(record[classBytes:], math.Float64bits(e.Number))
	stored := record[labelBytes:]
	for i, x := range e.Values {
		switch {
		case !l.Narrow:
			binary.LittleEndian.PutUint64(stored[floatBytes*i:], math.Float64bits(x))
		case IsByte(x):
			stored[i] = uint8(x)
		default:
			return ErrNotBytes
		}
	}
	binary.LittleEndian.PutUint32(record[l.checksumAt():], l.checksum(record))
	return nil
}

// Label returns a record's label, as an Example has it.
func (Layout) Label(record []byte) (class int32, number float64) {
	class = int32(binary.LittleEndian.Uint32(record))
	return class, math.Float64frombits(binary.LittleEndian.Uint64(record[classBytes:]))
}

// Bytes returns the values of a narrow record, in place.
func (l Layout) Bytes(record []byte) []uint8 { return record[labelBytes:][:l.Values] }

// Decode writes a record's values.
func (l Layout) Decode(record []byte, values []float64) {
	stored := record[labelBytes:]
	for i := range values {
		if l.Narrow {
			values[i] = float64(stored[i])
		} else {
			values[i] = math.Float64frombits(binary.LittleEndian.Uint64(stored[floatBytes*i:]))
		}
	}
}
