package weights

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/memory"
	"github.com/trainer/trainer/internal/training/sparse"
)

// A file holds a table in one of two forms. A weights file has every row, in one tensor of
// the table's name, as PyTorch would. A checkpoint has only the rows that were made, in two
// tensors whose names end like this.
const (
	idsSuffix     = ".ids"
	recordsSuffix = ".records"
)

// An OnDisk is a tensor that has not been read.
type OnDisk struct {
	DType safetensors.DType
	Shape []uint64
	Data  *io.SectionReader
}

// tensorsToLeave lists those that hold the file's own tables, and any others that are named.
func tensorsToLeave(h *header, named []string) []string {
	var own []string
	// If the list is damaged, the tables are found to be missing later.
	_ = json.Unmarshal([]byte(h.metadata[tablesKey]), &own)
	return slices.DeleteFunc(h.names(), func(name string) bool {
		return !slices.Contains(own, name) && !slices.Contains(named, name)
	})
}

// readLeaving reads all but some tensors. It parses the others as a smaller file.
func readLeaving(h *header, data io.ReaderAt, left []string) (*File, error) {
	if err := h.check(); err != nil {
		return nil, err
	}
	onDisk := map[string]OnDisk{}
	smaller := newHeader(h.metadata)
	var contents []io.Reader
	for _, name := range h.names() {
		info := h.tensors[name]
		section := h.section(data, name)
		if slices.Contains(left, name) {
			onDisk[name] = OnDisk{DType: info.DType, Shape: info.Shape, Data: section}
			continue
		}
		smaller.add(name, info.DType, info.Shape, uint64(section.Size()))
		contents = append(contents, section)
	}
	if err := memory.Check("the file", 2*int(smaller.dataBytes)); err != nil {
		return nil, err
	}
	start, err := smaller.encode()
	if err != nil {
		return nil, err
	}
	raw := append(start, make([]byte, smaller.dataBytes)...)
	if _, err := io.ReadFull(io.MultiReader(contents...), raw[len(start):]); err != nil {
		return nil, err
	}
	file, err := Parse(raw)
	if err != nil {
		return nil, err
	}
	file.OnDisk = onDisk
	return file, nil
}

// IsOurs reports whether path is a file that trainer wrote. It reads only the header.
func IsOurs(path string) bool {
	file, size, err := open(path)
	if err != nil {
		return false
	}
	defer closeUnchanged(file)
	h, _ := readHeader(file, size)
	return h != nil && h.metadata[versionKey] != ""
}

// closeUnchanged closes a file that was only read, which loses nothing if it fails.
func closeUnchanged(file *os.File) { _ = file.Close() }

// TableNames lists the tables that the file holds, in either form.
func (f *File) TableNames() []string {
	var names []string
	for name := range f.OnDisk {
		names = append(names, strings.TrimSuffix(strings.TrimSuffix(name, idsSuffix), recordsSuffix))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Table returns a reader of one of the file's tables. A checkpoint's has moments too, and
// the starting values of the run that wrote it.
func (f *File) Table(table graph.Table) (*sparse.File, error) {
	if whole, found := f.OnDisk[table.Name]; found {
		err := whole.check(table.Name, safetensors.F32, table.Rows, table.Width)
		return sparse.NewWholeFile(table, whole.Data), err
	}
	ids, hasIDs := f.OnDisk[table.Name+idsSuffix]
	records, hasRecords := f.OnDisk[table.Name+recordsSuffix]
	if !hasIDs || !hasRecords || len(records.Shape) != 3 {
		return nil, fmt.Errorf("it has no tensor %q", table.Name)
	}
	table, err := f.asSaved(table)
	if err != nil {
		return nil, err
	}
	const maxVectors = 3
	made := int(min(records.Shape[0], uint64(table.Rows)))
	vectors := int(min(max(1, records.Shape[1]), maxVectors))
	if err := ids.check(table.Name+idsSuffix, safetensors.I32, made); err != nil {
		return nil, err
	}
	err = records.check(table.Name+recordsSuffix, safetensors.F32, made, vectors, table.Width)
	return sparse.NewFile(table, ids.Data, records.Data, made, vectors), err
}

// asSaved returns a checkpoint's own description of a table, if that has the same shape.
func (f *File) asSaved(table graph.Table) (graph.Table, error) {
	model, err := f.Model()
	if err != nil {
		return table, err
	}
	i := slices.IndexFunc(model.Tables, func(saved graph.Table) bool { return saved.Name == table.Name })
	if i < 0 {
		return table, fmt.Errorf("its model has no table %q", table.Name)
	}
	saved := model.Tables[i]
	if saved.Rows != table.Rows || saved.Width != table.Width {
		const format = "%s has shape [%d %d], but the model needs [%d %d]"
		return table, fmt.Errorf(format, table.Name, saved.Rows, saved.Width, table.Rows, table.Width)
	}
	return saved, nil
}

// Tables returns a reader of each of those tables.
func (f *File) Tables(tables []graph.Table) ([]sparse.Reader, error) {
	var readers []sparse.Reader
	for _, table := range tables {
		reader, err := f.Table(table)
		if err != nil {
			return nil, err
		}
		readers = append(readers, reader)
	}
	return readers, nil
}

func (t OnDisk) check(name string, dtype safetensors.DType, shape ...int) error {
	want := Tensor{Weight: graph.Weight{Shape: shape}}.Shape()
	switch {
	case !slices.Equal(t.Shape, want):
		return fmt.Errorf("%s has shape %v, but the model needs %v", name, t.Shape, want)
	case t.DType != dtype:
		return fmt.Errorf("%s is %v, but a table must be saved as %v", name, t.DType, dtype)
	case t.Data.Size() != 4*int64(graph.Size(shape)):
		return fmt.Errorf("%w (%s does not have the size of its shape)", ErrDamaged, name)
	}
	return nil
}
