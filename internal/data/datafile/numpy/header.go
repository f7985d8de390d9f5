package numpy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

const (
	maxHeaderBytes = 1 << 16
	newestVersion  = 3
)

var errDamaged = errors.New("not a NumPy array: its header is damaged")

// A header describes the array that follows it.
type header struct {
	// dataType is in single quotes, such as '<f4', unless it is a list of fields.
	dataType    string
	columnMajor bool
	shape       []int
}

// The header's text is a Python dictionary. Programs differ in the order of its keys, and
// in their spaces and commas. Each of these patterns captures the value of one key.
var (
	typeEntry  = regexp.MustCompile(`'descr'\s*:\s*('[^']*'|\[.*\])`)
	orderEntry = regexp.MustCompile(`'fortran_order'\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`'shape'\s*:\s*\(([^)]*)\)`)
)

// readHeader reads the magic, two bytes of version, the length of the text, and the text.
func readHeader(stream *raw.Stream) (header, error) {
	start := make([]byte, len(Magic)+2)
	if err := readHeaderBytes(stream, start); err != nil {
		return header{}, err
	}
	version := start[len(Magic)]
	if !strings.HasPrefix(string(start), Magic) || version == 0 {
		return header{}, errDamaged
	}
	if version > newestVersion {
		return header{}, fmt.Errorf("it has version %d of NumPy's format, and trainer reads up to %d; "+
			"save it again with numpy.save", version, newestVersion)
	}

	// Version 1 gives the length in two bytes, and later versions in four.
	lengthBytes := 4
	if version == 1 {
		lengthBytes = 2
	}
	var field [4]byte
	if err := readHeaderBytes(stream, field[:lengthBytes]); err != nil {
		return header{}, err
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxHeaderBytes {
		return header{}, errDamaged
	}
	text := make([]byte, length)
	if err := readHeaderBytes(stream, text); err != nil {
		return header{}, err
	}
	return parseHeader(string(text))
}

func readHeaderBytes(stream *raw.Stream, into []byte) error {
	_, err := io.ReadFull(stream, into)
	if errors.Is(raw.AsTruncation(err), raw.ErrTruncated) {
		return fmt.Errorf("%w (%w)", errDamaged, raw.ErrTruncated)
	}
	return err
}

func parseHeader(text string) (header, error) {
	text = strings.ReplaceAll(text, `"`, "'")
	dataType := typeEntry.FindStringSubmatch(text)
	order := orderEntry.FindStringSubmatch(text)
	shape := shapeEntry.FindStringSubmatch(text)
	if dataType == nil || order == nil || shape == nil {
		return header{}, fmt.Errorf("%w (it must give descr, fortran_order and shape)", errDamaged)
	}
	h := header{dataType: dataType[1], columnMajor: order[1] == "True"}
	for field := range strings.SplitSeq(shape[1], ",") {
		field = strings.TrimSpace(field)
		if field == "" {
			continue
		}
		// Python 2 wrote an L after a long integer.
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L"))
		if err != nil {
			return header{}, fmt.Errorf("%w (its shape has the size %.20q)", errDamaged, field)
		}
		h.shape = append(h.shape, size)
	}
	return h, nil
}
