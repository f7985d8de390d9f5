package weights

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// ChecksumKey names a checkpoint's checksum in its metadata.
const ChecksumKey = "trainer.sha256"

// AddChecksum makes Write give the file a checksum. It must be the last change to the metadata.
func (c Contents) AddChecksum() {
	// This keeps the checksum's place, so that the header's length is known beforehand.
	c.Metadata[ChecksumKey] = strings.Repeat("0", 2*sha256.Size)
}

// seal puts the checksum in a header's metadata, if the contents are to have one. onDisk has
// the tensors of their tables, which have been written.
func (c Contents) seal(header map[string]string, onDisk map[string]OnDisk) (err error) {
	if c.Metadata[ChecksumKey] == "" {
		return nil
	}
	inMemory := func(name string) ([]uint64, []byte) { return c.Tensors[name].Shape(), c.Tensors[name].Data() }
	header[ChecksumKey], err = checksum(c.Metadata, slices.Collect(maps.Keys(c.Tensors)), inMemory, onDisk)
	return err
}

// Verify returns an error that wraps ErrDamaged if the file has a checksum and does not match it.
func (f *File) Verify() error {
	want, summed := f.Metadata[ChecksumKey]
	if !summed {
		return nil
	}
	inMemory := func(name string) ([]uint64, []byte) {
		view, _ := f.Tensor(name)
		return view.Shape(), view.Data()
	}
	got, err := checksum(f.Metadata, f.Names(), inMemory, f.OnDisk)
	if err == nil && got != want {
		return fmt.Errorf("%w (its checksum is wrong)", ErrDamaged)
	}
	return err
}

// A tensorFunc returns the shape and the bytes of a tensor.
type tensorFunc func(name string) ([]uint64, []byte)

// checksum covers the other metadata and every tensor, each in order of name.
func checksum(metadata map[string]string, names []string, inMemory tensorFunc, onDisk map[string]OnDisk) (string, error) {
	h := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if key != ChecksumKey {
			_, _ = fmt.Fprintf(h, "%s\x00%s\x00", key, metadata[key])
		}
	}
	names = slices.AppendSeq(names, maps.Keys(onDisk))
	slices.Sort(names)
	for _, name := range names {
		var shape []uint64
		var data io.Reader
		if tensor, isOnDisk := onDisk[name]; isOnDisk {
			shape = tensor.Shape
			data = io.NewSectionReader(tensor.Data, 0, tensor.Data.Size())
		} else {
			var raw []byte
			shape, raw = inMemory(name)
			data = bytes.NewReader(raw)
		}
		_, _ = fmt.Fprintf(h, "%s\x00%v\x00", name, shape)
		if _, err := io.Copy(h, data); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}
