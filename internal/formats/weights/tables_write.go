package weights

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/support/floats"
	"github.com/trainer/trainer/internal/training/sparse"
)

// A streamedTable goes into a file a page at a time.
type streamedTable struct {
	sparse.Reader
	// vectors is zero to write every row's values. Otherwise the made rows are written,
	// with that many vectors each.
	vectors int
}

// AddWhole includes the values of every row of a table.
func (c *Contents) AddWhole(table sparse.Reader) {
	c.tables = append(c.tables, streamedTable{Reader: table})
}

// AddMade includes the rows of a table that have been made, with that many vectors each.
func (c *Contents) AddMade(table sparse.Reader, vectors int) {
	c.tables = append(c.tables, streamedTable{Reader: table, vectors: vectors})
}

// addTo lists the table's tensors.
func (t streamedTable) addTo(h *header) {
	add := func(name string, dtype safetensors.DType, shape ...int) {
		h.add(name, dtype, Tensor{Weight: graph.Weight{Shape: shape}}.Shape(), 4*uint64(graph.Size(shape)))
	}
	table := t.Table()
	if t.vectors == 0 {
		add(table.Name, safetensors.F32, table.Rows, table.Width)
		return
	}
	add(table.Name+idsSuffix, safetensors.I32, t.Len())
	add(table.Name+recordsSuffix, safetensors.F32, t.Len(), t.vectors, table.Width)
}

// write takes a function that returns where a tensor goes.
func (t streamedTable) write(tensor func(name string) io.Writer) error {
	name := t.Table().Name
	if t.vectors == 0 {
		values := tensor(name)
		return sparse.EachPart(t, func(part []float32) error { return writeWords(values, part) })
	}
	ids := tensor(name + idsSuffix)
	records := tensor(name + recordsSuffix)
	written := 0
	err := sparse.EachPage(t, t.vectors, func(page sparse.Rows) error {
		written += len(page.IDs)
		if err := writeWords(ids, floats.Words(page.IDs)); err != nil {
			return err
		}
		return writeWords(records, page.Values)
	})
	if err == nil && written != t.Len() {
		return fmt.Errorf("the table %s gave %d rows of its %d", name, written, t.Len())
	}
	return err
}

func writeWords(w io.Writer, words []float32) error {
	_, err := w.Write(floats.Bytes(words))
	return err
}

// writeWithTables writes the tables, the other tensors, and last the header, since a
// checksum in it must cover the rest.
func (c Contents) writeWithTables(file *os.File, views map[string]safetensors.View, metadata map[string]string) error {
	h := newHeader(metadata)
	for _, table := range c.tables {
		table.addTo(h)
	}
	streamed := h.names()
	listed, _ := json.Marshal(streamed) // Strings always marshal.
	metadata[tablesKey] = string(listed)
	c.Metadata[tablesKey] = string(listed)
	// Texts come after the numbers, which must start at multiples of their size.
	for _, dtype := range []safetensors.DType{safetensors.F32, safetensors.U8} {
		for _, name := range slices.Sorted(maps.Keys(views)) {
			if slices.Contains(streamed, name) {
				return fmt.Errorf("a model with that table cannot have a weight named %q", name)
			}
			if view := views[name]; view.DType() == dtype {
				h.add(name, dtype, view.Shape(), view.DataLen())
			}
		}
	}
	start, err := h.encode()
	if err != nil {
		return err
	}

	tensor := func(name string) io.Writer {
		return io.NewOffsetWriter(file, int64(len(start))+int64(h.tensors[name].DataOffsets[0]))
	}
	for _, table := range c.tables {
		if err := table.write(tensor); err != nil {
			return err
		}
	}
	for name, view := range views {
		if _, err := tensor(name).Write(view.Data()); err != nil {
			return err
		}
	}
	return c.finishHeader(file, h, io.NewSectionReader(file, int64(len(start)), int64(h.dataBytes)), streamed)
}

// finishHeader gives the header its checksum, if it is to have one, and writes it.
func (c Contents) finishHeader(file io.WriterAt, h *header, data io.ReaderAt, streamed []string) error {
	onDisk := map[string]OnDisk{}
	for _, name := range streamed {
		info := h.tensors[name]
		onDisk[name] = OnDisk{DType: info.DType, Shape: info.Shape, Data: h.section(data, name)}
	}
	if err := c.seal(h.metadata, onDisk); err != nil {
		return err
	}
	start, err := h.encode()
	if err != nil {
		return err
	}
	_, err = file.WriteAt(start, 0)
	return err
}
