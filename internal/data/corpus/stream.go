package corpus

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/trainer/trainer/internal/data/cache"
	"github.com/trainer/trainer/internal/data/columns"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/device/simd"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Streamed examples stay in a file, in the form that package cache gives them. The rest of this
// package describes them from a sample and from raw.Whole. They become inputs as they are read.

// Streaming says that the data is to stay on disk.
type Streaming struct {
	// Cache is the folder for its binary copy. If it is empty, the user's cache folder is used.
	Cache string
}

// InOrder returns the streamer for data that is only scored. It returns nil for nil.
func (s *Streaming) InOrder() raw.Streamer {
	if s == nil {
		return nil
	}
	return cache.Streamer(s.Cache, false)
}

func (s *Streaming) shuffled() raw.Streamer {
	if s == nil {
		return nil
	}
	return cache.Streamer(s.Cache, true)
}

// stream is what a Set needs to read its examples from disk.
type stream struct {
	records raw.Records
	encoder *columns.KeyEncoder // nil unless the schema has a Table
	// outputOf has the model's output for each of the examples' classes.
	outputOf []int32
	// ordinary bounds the labels of a regression. It is nil if they are used as they are.
	ordinary *ordinaryLabels
	buffers  sync.Pool // of *buffers
}

// buffers are what one goroutine needs to read examples.
type buffers struct {
	records []byte
	values  []float64
}

// newStream checks all that could otherwise go wrong in the middle of training.
func newStream(e *raw.Examples, s *schema.Schema) (_ *stream, err error) {
	records := e.Whole.Records
	st := &stream{records: records}
	st.buffers.New = func() any {
		const readBytes = 256 << 10
		atOnce := max(1, readBytes/records.Size())
		return &buffers{records: make([]byte, atOnce*records.Size()), values: make([]float64, records.Values)}
	}
	if s.Target != nil {
		err = checkNumbers(e)
	} else {
		st.outputOf, err = outputsOfClasses(e, s)
	}
	if err != nil {
		return nil, err
	}
	isMissing := func(value raw.Summary) bool { return math.IsNaN(value.Mean) }
	isNotFraction := func(value raw.Summary) bool { return value.Low < 0 || value.High > 1 }
	switch {
	case s.Table != nil:
		st.encoder, err = columns.NewKeyEncoder(e, usedColumns(e, s.Table), s.Table)
	case s.Mean == nil && slices.ContainsFunc(e.Whole.Summaries, isMissing):
		err = noTypicalValues(e)
	case s.Pixels && !records.Narrow && slices.ContainsFunc(e.Whole.Summaries, isNotFraction):
		err = fmt.Errorf("%s: streamed pixels must all be whole numbers from 0 to 255, or all be from 0 to 1; "+
			"train with --features numeric if these are not pixels", e.Name)
	}
	return st, err
}

func checkNumbers(e *raw.Examples) error {
	for class, number := range e.Numbers {
		if !(math.Abs(number) <= math.MaxFloat32) {
			return fmt.Errorf("%s has the label %.40q, but a regression needs a finite number", e.Name, e.Classes[class])
		}
	}
	return nil
}

func outputsOfClasses(e *raw.Examples, s *schema.Schema) ([]int32, error) {
	outputs := outputsByKey(s)
	var outputOf []int32
	for _, label := range e.Classes {
		output, known := findClass(outputs, label)
		if !known {
			return nil, fmt.Errorf("%s has the label %q, which is not among the model's classes, such as %q",
				e.Name, label, firstClasses(s))
		}
		outputOf = append(outputOf, output)
	}
	return outputOf, nil
}

// Streamed reports whether the examples are on disk. They must then be read with ReadBatch or Example.
func (s *Set) Streamed() bool { return s.stream != nil }

// BlockLen makes a set a training.BlockedData. It depends only on what every node agrees on.
func (s *Set) BlockLen() int {
	if s.stream == nil {
		return 0
	}
	const (
		// A disk reads about this much in the time that it takes to find it.
		blockBytes = 32 << 10
		// With fewer blocks, one epoch's batches would be too much like another's.
		minBlocks = 4096
	)
	exampleBytes := s.table.Width
	if s.schema.Table != nil {
		exampleBytes = len(s.schema.Table.Used())
	}
	if !s.schema.Pixels {
		exampleBytes *= 8
	}
	return max(1, min(blockBytes/exampleBytes, s.Len()/minBlocks))
}

// ReadBatch writes the inputs, the ids and the targets of some streamed examples, one example
// after another. The slices must hold zeros. Examples that follow each other take one read.
func (s *Set) ReadBatch(examples []int32, inputs []float32, ids []int32, targets []float32) error {
	b := s.stream.buffers.Get().(*buffers)
	defer s.stream.buffers.Put(b)
	size := s.stream.records.Size()
	width, embedded, outputs := len(inputs)/len(examples), len(ids)/len(examples), len(targets)/len(examples)
	for first := 0; first < len(examples); {
		count := consecutive(examples[first:min(len(examples), first+len(b.records)/size)])
		if err := s.stream.records.Read(int(examples[first]), b.records[:count*size]); err != nil {
			return err
		}
		for j := range count {
			i := first + j
			record := b.records[j*size:][:size]
			s.decodeInputs(record, b.values, inputs[i*width:][:width], ids[i*embedded:][:embedded])
			if err := s.decodeTarget(record, targets[i*outputs:][:outputs]); err != nil {
				return err
			}
		}
		first += count
	}
	return nil
}

// consecutive returns how many of the examples count up from the first.
func consecutive(examples []int32) int {
	count := 1
	for count < len(examples) && examples[count] == examples[count-1]+1 {
		count++
	}
	return count
}

// decodeInputs is Inputs for a record. values is room for the record's.
func (s *Set) decodeInputs(record []byte, values []float64, input []float32, ids []int32) {
	records := s.stream.records
	if s.schema.Pixels {
		simd.Best.Pixels(input, s.decodePixels(record, values))
		return
	}
	records.Decode(record, values)
	if s.stream.encoder != nil {
		s.stream.encoder.Encode(values, input, ids)
		return
	}
	s.standardise(&raw.Values{Floats: values}, 0, input)
}

func (s *Set) decodePixels(record []byte, values []float64) []uint8 {
	records := s.stream.records
	if records.Narrow && !s.schema.Fractions {
		return records.Bytes(record)
	}
	one := raw.Examples{Shape: s.examples.Shape, OnePerFile: s.examples.OnePerFile}
	described := *s.schema
	if records.Narrow {
		one.Bytes = records.Bytes(record)
	} else {
		records.Decode(record, values)
		one.Floats = values
		described.Fractions = true
	}
	_ = convertPixels(&one, &described) // newStream has checked the values.
	return one.Bytes
}

// decodeTarget is Target for a record.
func (s *Set) decodeTarget(record []byte, target []float32) error {
	class, number := s.stream.records.Label(record)
	switch {
	case s.schema.Target != nil:
		target[0] = s.schema.Target.Standardise(s.stream.ordinary.tame(number))
	case class < 0 || int(class) >= len(s.stream.outputOf):
		return s.stream.records.Damaged()
	default:
		s.setClass(s.stream.outputOf[class], target)
	}
	return nil
}

// writeChecksums stands for every value that the model takes, and for every label.
func (s *Set) writeChecksums(w io.Writer) {
	whole := s.examples.Whole
	var sums []uint64
	if s.schema.Table == nil {
		for _, value := range whole.Summaries {
			sums = append(sums, value.Checksum)
		}
	} else {
		for _, column := range usedColumns(s.examples, s.schema.Table) {
			sums = append(sums, whole.Summaries[column.At].Checksum)
		}
	}
	if s.schema.Target != nil {
		sums = append(sums, whole.NumberChecksum)
	} else {
		sums = append(sums, whole.ClassChecksum)
	}
	_ = binary.Write(w, binary.LittleEndian, sums)
	_ = binary.Write(w, binary.LittleEndian, s.classWeights)
}

// holdOutLast moves the last examples out of e, and returns them. They are a random choice,
// since the copy on disk is shuffled.
func holdOutLast(e *raw.Examples, count int, task raw.Task) (*raw.Examples, error) {
	kept := e.Whole
	kept.Records.Len -= count
	held := *e
	held.Whole = new(*kept)
	held.Whole.Records.First = kept.Records.Len
	held.Whole.Records.Len = count

	// The sample is the first examples, so in small data it reaches those that are held out.
	sampled := min(e.Len(), kept.Records.Len)
	width := kept.Records.Values
	e.Bytes = e.Bytes[:min(len(e.Bytes), sampled*width)]
	e.Floats = e.Floats[:min(len(e.Floats), sampled*width)]
	e.Labels = e.Labels[:sampled]
	if task != raw.Classify {
		return &held, nil
	}

	counts := make([]int, len(kept.ClassCounts))
	held.Whole.ClassCounts = counts
	return &held, held.Whole.Records.Each(func(record []byte) {
		class, _ := kept.Records.Label(record)
		if class >= 0 && int(class) < len(counts) { // Reading the batches reports any other.
			counts[class]++
			kept.ClassCounts[class]--
		}
	})
}

// wholeMeanAndDeviation is meanAndDeviation from the summaries, which cover the held-out examples too.
func wholeMeanAndDeviation(whole *raw.Whole) (mean, deviation []float64) {
	for _, value := range whole.Summaries {
		mean = append(mean, value.Mean)
		deviation = append(deviation, cmp.Or(math.Sqrt(value.SumOfSquares/float64(whole.Summarised)), 1))
	}
	return mean, deviation
}
