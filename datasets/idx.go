package datasets

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/trainer/trainer/internal/memory"
	"github.com/trainer/trainer/internal/plan"
	"github.com/trainer/trainer/internal/simd"
)

// maxIDXBytes bounds one file's contents, after decompression.
const maxIDXBytes = 16 << 30

// ReadIDX reads train-images-idx3-ubyte, train-labels-idx1-ubyte and their t10k-
// counterparts, gzipped or not, from a folder such as os.DirFS("data"). Inputs
// are [1, height, width] with pixels divided by 255, and labels are one-hot.
func ReadIDX(dir fs.FS) (Data, error) {
	var files [4]idxFile
	var errs [4]error
	var wg sync.WaitGroup
	for i, name := range []string{"train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"} {
		wg.Go(func() { files[i], errs[i] = findIDX(dir, name, 3-i%2*2) })
	}
	wg.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return Data{}, err
	}
	if a, b := files[0], files[2]; !slices.Equal(a.shape[1:], b.shape[1:]) {
		return Data{}, fmt.Errorf("%s has images of size %v, but %s has %v", a.name, a.shape[1:], b.name, b.shape[1:])
	}
	classes := int(max(slices.Max(files[1].data), slices.Max(files[3].data))) + 1
	train, trainErr := newImages(files[0], files[1], classes)
	test, testErr := newImages(files[2], files[3], classes)
	if err := cmp.Or(trainErr, testErr); err != nil {
		return Data{}, err
	}
	return Data{Train: train, Test: test}, nil
}

type idxFile struct {
	name  string
	shape []int
	data  []byte
}

func findIDX(dir fs.FS, usual string, rank int) (idxFile, error) {
	dotted := strings.Replace(usual, "-idx", ".idx", 1)
	for _, name := range []string{usual, usual + ".gz", dotted, dotted + ".gz"} {
		info, err := fs.Stat(dir, name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			continue
		}
		file, err := dir.Open(name)
		if err != nil {
			return idxFile{}, err
		}
		shape, data, err := decodeIDX(file, info.Size(), rank)
		if err = cmp.Or(err, file.Close()); err != nil {
			return idxFile{}, fmt.Errorf("%s: %w", name, err)
		}
		return idxFile{name, shape, data}, nil
	}
	return idxFile{}, fmt.Errorf("%s is missing, with and without .gz", usual)
}

var errTruncated = errors.New("the file is truncated")

// decodeIDX reads a file of unsigned bytes that has that size on disk.
func decodeIDX(file io.Reader, size int64, rank int) (shape []int, data []byte, err error) {
	defer func() {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errTruncated
		}
	}()
	buffered := bufio.NewReaderSize(file, 1<<16)
	var r io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, nil, err
		}
		size *= 1032 // the most that deflate can expand
	}
	header := make([]byte, 4+4*rank)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, nil, err
	}
	if want := []byte{0, 0, 8, byte(rank)}; !bytes.Equal(header[:4], want) {
		return nil, nil, fmt.Errorf("not an IDX file of unsigned bytes in %d dimensions: it starts with %q, not %q", rank, header[:4], want)
	}
	claimed := 1.0
	for i := range rank {
		shape = append(shape, int(binary.BigEndian.Uint32(header[4+4*i:])))
		claimed *= float64(shape[i])
	}
	switch {
	case claimed == 0:
		return nil, nil, fmt.Errorf("it holds no examples: its shape is %v", shape)
	case claimed > float64(size):
		return nil, nil, fmt.Errorf("%w: its header claims shape %v", errTruncated, shape)
	case claimed > maxIDXBytes:
		return nil, nil, fmt.Errorf("its shape %v is over the limit of %d GiB", shape, maxIDXBytes>>30)
	}
	if err := memory.Check("the file", int(claimed)); err != nil {
		return nil, nil, err
	}
	data = make([]byte, int(claimed))
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, nil, err
	}
	// Reading to the end also verifies gzip's checksum.
	if n, err := io.Copy(io.Discard, io.LimitReader(r, 1)); err != nil || n > 0 {
		return nil, nil, cmp.Or(err, fmt.Errorf("it holds more data than its header's shape %v", shape))
	}
	return shape, data, nil
}

// images is a Source that stays as bytes.
type images struct {
	plan.Table
	shape Shape
}

func newImages(pictures, labels idxFile, classes int) (*images, error) {
	if pictures.shape[0] != labels.shape[0] {
		return nil, fmt.Errorf("%s has %d images, but %s has %d labels", pictures.name, pictures.shape[0], labels.name, labels.shape[0])
	}
	s := &images{shape: Shape{Input: []int{1, pictures.shape[1], pictures.shape[2]}, Target: []int{classes}, OneHot: true}}
	s.Pixels, s.Width, s.Classes = pictures.data, pictures.shape[1]*pictures.shape[2], classes
	for _, label := range labels.data {
		s.Labels = append(s.Labels, int32(label))
	}
	return s, nil
}

func (s *images) Len() int     { return len(s.Labels) }
func (s *images) Shape() Shape { return s.shape }

func (s *images) Example(i int, input, target []float32) error {
	simd.Best.Pixels(input, s.Pixels[i*s.Width:][:s.Width])
	target[s.Labels[i]] = 1
	return nil
}

// AsTable lets a device gather batches by itself.
func (s *images) AsTable() *plan.Table { return &s.Table }
