package raw

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// These limits stop a small compressed file from filling the memory.
const (
	// maxBytes bounds a file's contents, after any decompression.
	maxBytes = 16 << 30
	// A compressed file may expand to freeBytes plus maxExpansion times its size.
	// Real data expands far less.
	freeBytes    = 32 << 20
	maxExpansion = 300
)

const gzipMagic = "\x1f\x8b"

var errOverLimit = fmt.Errorf("its contents are over the limit of %d GiB", maxBytes>>30)

// CheckSize refuses contents that are too large, either by themselves or for the
// space in which they are stored. Both sizes are in bytes.
func CheckSize(contents, stored float64) error {
	if contents > maxBytes {
		return errOverLimit
	}
	return checkRatio(contents, stored)
}

func checkRatio(contents, stored float64) error {
	if contents > freeBytes+maxExpansion*stored {
		return fmt.Errorf("it expands past the limit of %d times its size; "+
			"if that is meant, store it uncompressed", maxExpansion)
	}
	return nil
}

// Encoding returns a text encoding by any of its usual names, such as cp1252 or shift_jis.
func Encoding(name string) (encoding.Encoding, error) {
	// Python's name for it is the one that people know.
	found, err := htmlindex.Get(strings.Replace(strings.ToLower(name), "latin-1", "latin1", 1))
	if err != nil {
		return nil, fmt.Errorf("must be a name such as windows-1252, shift_jis or utf-16le, not %q", name)
	}
	return found, nil
}

// A File is a file in a folder.
type File struct {
	Dir fs.FS
	// Root is what messages call Dir.
	Root string
	// Name is the file's path within Dir.
	Name string
	// AnySize lifts the limit on the contents, for a reader that does not keep them.
	AnySize bool
}

// Path is what messages call the file.
func (f File) Path() string { return filepath.Join(f.Root, f.Name) }

// A Stream is a file's contents, after any decompression.
type Stream struct {
	*bufio.Reader
	// Size is the number of bytes that are stored, before any decompression.
	Size       int64
	Compressed bool

	stored *Meter
	file   io.Closer
}

// Open returns the file's contents, unpacked if they are gzipped. Reading fails once ctx ends.
func (f File) Open(ctx context.Context) (*Stream, error) {
	info, err := fs.Stat(f.Dir, f.Name)
	if err != nil {
		return nil, err
	}
	file, err := f.Dir.Open(f.Name)
	if err != nil {
		return nil, err
	}
	s := NewStream(ctx, file, info.Size())
	magic, _ := s.Peek(len(gzipMagic))
	if string(magic) != gzipMagic {
		return s, nil
	}
	unpacked, err := gzip.NewReader(s.Reader)
	if err != nil {
		s.Close()
		return nil, AsTruncation(err)
	}
	check := s.checkExpansion
	if f.AnySize {
		check = func(unpacked int64) error { return checkRatio(float64(unpacked), float64(s.BytesRead())) }
	}
	s.Reader = bufio.NewReader(&Meter{Reader: unpacked, Check: check})
	s.Compressed = true
	return s, nil
}

// NewStream reads a file as it is, such as a member of an archive. size is the number
// of bytes in which it is stored. Reading fails once ctx ends.
func NewStream(ctx context.Context, file io.ReadCloser, size int64) *Stream {
	stored := &Meter{
		Reader: file,
		Check:  func(int64) error { return context.Cause(ctx) },
	}
	return &Stream{
		Reader: bufio.NewReaderSize(stored, 1<<16),
		Size:   size,
		stored: stored,
		file:   file,
	}
}

// BytesRead says how much has been read from the file, before any gunzipping.
func (s *Stream) BytesRead() int64 { return s.stored.Count }

// Close closes the file. Nothing was written to it, so a failure does not matter.
func (s *Stream) Close() { _ = s.file.Close() }

// checkExpansion applies the limits to what has been unpacked so far. If the whole
// file is on course to be far too large, it refuses it without waiting.
func (s *Stream) checkExpansion(unpacked int64) error {
	contents := float64(unpacked)
	stored := float64(s.BytesRead())
	projected := contents * float64(s.Size) / stored
	if contents > freeBytes && projected > 1.25*maxBytes {
		return CheckSize(projected, float64(s.Size))
	}
	return CheckSize(contents, stored)
}

// A Meter counts the bytes that are read through it.
type Meter struct {
	io.Reader
	Count int64
	// Check is called before each read. If it fails, so does the read.
	Check func(count int64) error
}

func (m *Meter) Read(p []byte) (int, error) {
	if err := m.Check(m.Count); err != nil {
		return 0, err
	}
	n, err := m.Reader.Read(p)
	m.Count += int64(n)
	return n, err
}
