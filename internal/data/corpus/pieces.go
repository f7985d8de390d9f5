package corpus

import (
	"context"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// ReadInPieces is Read for unlabelled examples that may not fit in memory. It calls use with a
// set of a few at a time, in order, and with the number of those that came before.
// The part must come from datafile.OpenStream. Nothing is written to disk.
func ReadInPieces(ctx context.Context, part raw.Part, s *schema.Schema, o raw.Options, use func(set *Set, before int) error) error {
	sink := &pieces{preparer: NewPreparer(s), keepsIDs: o.ID != "", use: use}
	o.Like = s
	o.Unlabelled = true
	o.Stream = func(_ context.Context, scan raw.Scan, _ raw.Options) (*raw.Examples, error) {
		described, err := scan.Run(sink)
		if err != nil {
			return nil, err
		}
		return described, sink.flush()
	}
	described, err := part(ctx, o)
	if err != nil {
		return err
	}
	logGaps(described, s, nil, o.Logger())
	return nil
}

// pieces is the sink that gathers examples into sets.
type pieces struct {
	preparer *Preparer
	keepsIDs bool
	use      func(set *Set, before int) error

	described *raw.Examples
	before    int
	piece     *raw.Examples
	// indexOf has the place of each word in the piece's Words, for each column of its Table.
	indexOf []map[string]int
}

func (*pieces) Progress(string, float64) {}

func (p *pieces) Start(described *raw.Examples) error {
	p.described = described
	p.startPiece()
	return checkShape(described, p.preparer.schema, "the model takes")
}

func (p *pieces) startPiece() {
	d := p.described
	p.piece = &raw.Examples{Name: d.Name, Shape: d.Shape, OnePerFile: d.OnePerFile, Table: slices.Clone(d.Table)}
	p.indexOf = make([]map[string]int, len(d.Table))
}

func (p *pieces) Add(example *raw.Example) error {
	e := p.piece
	if e.OnePerFile && p.described.Floats == nil {
		for _, x := range example.Values {
			e.Bytes = append(e.Bytes, uint8(x))
		}
	} else {
		e.Floats = append(e.Floats, example.Values...)
		p.indexWords(example.Words, e.Floats[len(e.Floats)-len(example.Values):])
	}
	if e.OnePerFile {
		e.Files = append(e.Files, example.ID)
	} else if p.keepsIDs {
		e.IDs = append(e.IDs, strings.Clone(example.ID))
	}
	const (
		maxValues   = 1 << 19
		maxExamples = 1 << 14
	)
	if e.Count() < maxValues && e.Len() < maxExamples {
		return nil
	}
	return p.flush()
}

// indexWords replaces the keys among an example's values with indexes into the piece's words.
func (p *pieces) indexWords(words []string, values []float64) {
	for i := range p.piece.Table {
		column := &p.piece.Table[i]
		if column.Kind != schema.Category || column.Hash != nil {
			continue
		}
		index, known := p.indexOf[i][words[column.At]]
		if !known {
			if p.indexOf[i] == nil {
				p.indexOf[i] = map[string]int{}
			}
			word := strings.Clone(words[column.At])
			index = len(column.Words)
			p.indexOf[i][word] = index
			column.Words = append(column.Words, word)
		}
		values[column.At] = float64(index)
	}
}

func (p *pieces) flush() error {
	count := p.piece.Len()
	if count == 0 {
		return nil
	}
	set, err := p.preparer.convert(p.piece)
	if err == nil {
		err = p.use(set, p.before)
	}
	p.before += count
	p.startPiece()
	return err
}
