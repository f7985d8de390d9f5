package raw

import (
	"fmt"
	"math"

	"github.com/trainer/trainer/internal/support/memory"
)

const (
	floatBytes = 8
	// uncheckedBytes is the largest allocation that is made without asking whether it fits.
	uncheckedBytes = 1 << 20
)

// Values are features, row after row. They are held in Bytes for as long as each is a
// whole number from 0 to 255. After that they are all held in Floats.
type Values struct {
	Bytes  []uint8
	Floats []float64
}

// Count is the number of values.
func (v *Values) Count() int { return len(v.Bytes) + len(v.Floats) }

// At returns value i.
func (v *Values) At(i int) float64 {
	if v.Floats != nil {
		return v.Floats[i]
	}
	return float64(v.Bytes[i])
}

// Reserve makes room for more values. The caller expects about that many in all, but a
// header can claim anything. So the room is never far beyond the size of the file, or
// beyond the values that have come so far.
func (v *Values) Reserve(more, expected int, fileBytes int64) (err error) {
	count := v.Count()
	if count+more <= cap(v.Bytes)+cap(v.Floats) {
		return nil
	}
	// The sizes are counted down from the final one, so that the last copy is small.
	room := expected
	for room > max(16*count, 8*int(fileBytes)) {
		room /= 8
	}
	if room < count+more {
		room = count + more + count/4
	}
	if v.Floats != nil {
		v.Floats, err = Grow(v.Floats, room, floatBytes)
	} else {
		v.Bytes, err = Grow(v.Bytes, room, 1)
	}
	return err
}

// Grow copies old into a slice of that capacity. It fails if memory is lacking.
func Grow[T any](old []T, capacity, elementBytes int) ([]T, error) {
	if capacity*elementBytes > uncheckedBytes {
		if err := memory.Check("the data", capacity*elementBytes); err != nil {
			return nil, err
		}
	}
	return append(make([]T, 0, capacity), old...), nil
}

// Add appends a value. Reserve must have made room for it.
func (v *Values) Add(x float64) error {
	if v.Floats == nil && IsByte(x) {
		v.Bytes = append(v.Bytes, uint8(x))
		return nil
	}
	return v.addFloat(x)
}

func (v *Values) addFloat(x float64) error {
	finite := math.Abs(x) <= math.MaxFloat32 // This is false for NaN too.
	if !finite {
		return fmt.Errorf("%v is not a finite 32-bit number", x)
	}
	if err := v.ToFloats(); err != nil {
		return err
	}
	v.Floats = append(v.Floats, x)
	return nil
}

// ToFloats moves the values to Floats, unless they are there.
func (v *Values) ToFloats() error {
	if v.Floats != nil {
		return nil
	}
	floats, err := Grow[float64](nil, cap(v.Bytes), floatBytes)
	if err != nil {
		return err
	}
	for _, b := range v.Bytes {
		floats = append(floats, float64(b))
	}
	v.Floats = floats
	v.Bytes = nil
	return nil
}
