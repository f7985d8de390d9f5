// Package tensorboard writes event files. Field numbers are those of TensorFlow's
// event.proto and summary.proto, of which too little is needed to generate code.
package tensorboard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/encoding/protowire"
)

// A Writer adds a file to a folder, which it has locked. It buffers nothing, and so
// needs no closing.
type Writer struct {
	file *os.File
	lock *flock.Flock
}

const prefix = "events.out.tfevents."

// Open creates the folder if need be. The lock ends with the process.
func Open(dir string) (_ *Writer, err error) {
	w := &Writer{lock: flock.New(filepath.Join(dir, "events.lock"))}
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot use summary folder %s: %w", dir, errors.Join(err, w.lock.Close()))
		}
	}()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if locked, err := w.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("it is in use by another job")
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	// TensorBoard reads files in order of name, so ours must come last, even if the
	// one before was made in this second, or by another clock.
	seconds := time.Now().Unix()
	for _, entry := range entries {
		var made int64
		if _, err := fmt.Sscanf(entry.Name(), prefix+"%d", &made); err == nil {
			seconds = max(seconds, made+1)
		}
	}
	host, _ := os.Hostname()
	name := fmt.Sprintf("%s%d.%s.%d.0", prefix, seconds, host, os.Getpid())
	if w.file, err = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return nil, err
	}
	return w, w.event(0, 3, []byte("brain.Event:2"))
}

// Start hides whatever was written before for that step and later ones.
func (w *Writer) Start(step int64) error { return w.event(step, 7, message{}.number(1, 1)) }

// Write puts values on disk.
func (w *Writer) Write(step int64, values ...Value) error {
	var summary message
	for _, v := range values {
		summary = summary.bytes(1, v)
	}
	return w.event(step, 5, summary)
}

func (w *Writer) event(step int64, field protowire.Number, contents []byte) error {
	data := message{}.double(1, float64(time.Now().UnixMicro())/1e6).number(2, step).bytes(field, contents)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(data)))
	_, err := w.file.Write(slices.Concat(length, checksum(length), []byte(data), checksum(data)))
	return err
}

func checksum(data []byte) []byte {
	c := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return binary.LittleEndian.AppendUint32(nil, (c>>15|c<<17)+0xa282ead8)
}

// A Value is one thing under a tag.
type Value []byte

// Scalar is a point of a curve.
func Scalar(tag string, x float64) Value {
	m := protowire.AppendTag(message{}.bytes(1, []byte(tag)), 2, protowire.Fixed32Type)
	return protowire.AppendFixed32(m, math.Float32bits(float32(x)))
}

// Histogram counts finite values, of which there is at least one, in equal buckets.
func Histogram(tag string, values []float32) Value {
	const buckets = 30
	low, high := float64(slices.Min(values)), float64(slices.Max(values))
	var counts [buckets]float64
	var sum, squares float64
	scale := buckets / max(high-low, math.SmallestNonzeroFloat32)
	for _, v := range values {
		x := float64(v)
		counts[min(buckets-1, int((x-low)*scale))]++
		sum, squares = sum+x, squares+x*x
	}
	var limits, sizes []byte
	for i, n := range counts {
		limits = protowire.AppendFixed64(limits, math.Float64bits(low+(high-low)*float64(i+1)/buckets))
		sizes = protowire.AppendFixed64(sizes, math.Float64bits(n))
	}
	h := message{}.double(1, low).double(2, high).double(3, float64(len(values))).double(4, sum).double(5, squares)
	return Value(message{}.bytes(1, []byte(tag)).bytes(5, h.bytes(6, limits).bytes(7, sizes)))
}

// Image is an opaque picture.
func Image(tag string, img image.Image) (Value, error) {
	var encoded bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&encoded, img)
	const rgb = 3
	m := message{}.number(1, int64(img.Bounds().Dy())).number(2, int64(img.Bounds().Dx())).number(3, rgb).bytes(4, encoded.Bytes())
	return Value(message{}.bytes(1, []byte(tag)).bytes(4, m)), err
}

type message []byte

func (m message) number(field protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) double(field protowire.Number, x float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(x))
}

func (m message) bytes(field protowire.Number, b []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), b)
}
