package cache

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// A copy's file has the records, then a trailer in gob, and then a footer.

// formatVersion must change whenever the file's contents would.
const formatVersion = 2

type footer struct {
	Version  uint32
	Checksum uint32 // of the trailer
	Length   int64  // of the trailer
}

type trailer struct {
	Stamp string
	// Examples has no values, and no paths, since those depend on the working directory.
	Examples raw.Examples
	// WasRead is false for each of the scan's files that was skipped as unreadable.
	WasRead []bool
}

func newTrailer(stamp string, described *raw.Examples, files []string) *trailer {
	t := &trailer{Stamp: stamp, Examples: *described}
	read := described.Files
	for _, file := range files {
		wasRead := len(read) > 0 && read[0] == file
		if wasRead {
			read = read[1:]
		}
		t.WasRead = append(t.WasRead, wasRead)
	}
	t.Examples.Name = ""
	t.Examples.Files = nil
	t.Examples.Values = raw.Values{}
	return t
}

func (t *trailer) writeTo(w io.Writer) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(t); err != nil {
		return err
	}
	end := footer{Version: formatVersion, Checksum: crc32.ChecksumIEEE(encoded.Bytes()), Length: int64(encoded.Len())}
	if _, err := encoded.WriteTo(w); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, end)
}

var errUnusable = errors.New("the copy is damaged, or of another version")

func readTrailer(file *os.File) (*trailer, error) {
	var end footer
	footerAt, err := file.Seek(-int64(binary.Size(end)), io.SeekEnd)
	if err != nil {
		return nil, err
	}
	if err := binary.Read(file, binary.LittleEndian, &end); err != nil {
		return nil, err
	}
	if end.Version != formatVersion || end.Length < 0 || end.Length > footerAt {
		return nil, errUnusable
	}
	// The checksum comes first, so that a damaged length cannot fill the memory.
	trailerAt := footerAt - end.Length
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(file, trailerAt, end.Length)); err != nil || sum.Sum32() != end.Checksum {
		return nil, errUnusable
	}
	t := &trailer{}
	if err := gob.NewDecoder(io.NewSectionReader(file, trailerAt, end.Length)).Decode(t); err != nil {
		return nil, err
	}
	whole := t.Examples.Whole
	if whole == nil || int64(whole.Records.Len)*int64(whole.Records.Size()) != trailerAt {
		return nil, errUnusable
	}
	return t, nil
}

// read returns nil unless the path has a sound copy of the files as they are now, which also
// passes the test, if there is one. The file stays open for as long as the examples are in
// use, so it does not matter if another process replaces it.
func (c *cache) read(path string, suits func(*raw.Examples) bool) *raw.Examples {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	t, err := readTrailer(file)
	if err != nil || t.Stamp != c.stamp || suits != nil && !suits(&t.Examples) {
		_ = file.Close()
		return nil
	}
	e := &t.Examples
	e.Name = c.scan.Name
	for i, wasRead := range t.WasRead {
		if wasRead {
			e.Files = append(e.Files, c.scan.Files[i])
		}
	}
	e.Whole.Records.File = file
	e.Whole.Records.Path = path
	if c.readSample(e) != nil {
		_ = file.Close()
		return nil
	}
	return e
}

// readSample gives the examples the values and the labels of their first records.
func (c *cache) readSample(e *raw.Examples) error {
	const (
		sampleBytes = 32 << 20
		maxExamples = 100_000
	)
	records := e.Whole.Records
	records.Len = min(records.Len, maxExamples, max(1, sampleBytes/records.Size()))
	if !c.shuffled {
		records.Len = 1 // Nothing is learned from such data.
	}
	if records.Narrow {
		e.Bytes = make([]uint8, 0, records.Len*records.Values)
	} else {
		e.Floats = make([]float64, 0, records.Len*records.Values)
	}
	values := make([]float64, records.Values)
	return records.Each(func(record []byte) {
		if records.Narrow {
			e.Bytes = append(e.Bytes, records.Bytes(record)...)
		} else {
			records.Decode(record, values)
			e.Floats = append(e.Floats, values...)
		}
		class, number := records.Label(record)
		if class == raw.Unlisted {
			class = int32(len(e.Classes))
			e.Classes = append(e.Classes, cell.NumberCategory(number))
			e.Numbers = append(e.Numbers, number)
		}
		e.Labels = append(e.Labels, class)
	})
}
