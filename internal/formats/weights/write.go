package weights

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"

	"github.com/nlpodyssey/safetensors"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/support/floats"
)

// Contents is a file to write.
type Contents struct {
	Tensors  map[string]Tensor
	Metadata map[string]string

	tables           []streamedTable
	longDescriptions bool
}

// Describe returns the contents of a model's weights file. data is the encoded
// schema of its training data, or empty.
func Describe(model *graph.Model, data string, flat []float32) Contents {
	c := describe(model, data)
	c.Add("", model.Weights, flat)
	return c
}

// Metadata returns that of a model's weights file.
func Metadata(model *graph.Model, data string) map[string]string {
	return describe(model, data).Metadata
}

// describe returns the contents without their tensors.
func describe(model *graph.Model, data string) Contents {
	c := Contents{Tensors: map[string]Tensor{}, Metadata: map[string]string{modelKey: model.Encode()}}
	if data != "" {
		c.Metadata[schema.Key] = data
	}
	c.longDescriptions = headerBytes(c.Metadata, model.Weights) > maxHeaderBytes
	c.Require(model.Version())
	c.Require(schema.Version(data))
	if c.longDescriptions {
		c.Require(newestVersion)
	}
	return c
}

// Require raises the version of the format to at least the given one.
func (c Contents) Require(version int) {
	current, _ := strconv.Atoi(c.Metadata[versionKey]) // It is zero at first.
	c.Metadata[versionKey] = strconv.Itoa(max(current, version))
}

// headerBytes bounds the header of the largest file with these weights and
// descriptions. That is a checkpoint, with up to three tensors for each weight.
func headerBytes(metadata map[string]string, layout graph.Layout) int {
	const (
		jobBytes   = 16 << 10 // for a checkpoint's own metadata
		entryBytes = 200      // for a tensor's prefix, type, shape and offsets
	)
	encoded, _ := json.Marshal(metadata) // strings always marshal
	bytes := len(encoded) + jobBytes
	for _, w := range layout {
		bytes += 3 * (len(w.Name) + entryBytes)
	}
	return bytes
}

// FileBytes is about the size of a model's weights file, apart from its tables.
func FileBytes(model *graph.Model, data string) int {
	bytes := 4 * model.Weights.Len()
	for _, value := range Metadata(model, data) {
		bytes += len(value)
	}
	return bytes
}

// Add includes a flat vector, putting prefix before each weight's name.
func (c Contents) Add(prefix string, layout graph.Layout, flat []float32) {
	for i, values := range layout.Split(flat) {
		c.Tensors[prefix+layout[i].Name] = Tensor{layout[i], values}
	}
}

// Write replaces path, unless the new file could not be read back.
func (c Contents) Write(path string) error {
	views := map[string]safetensors.View{}
	for name, t := range c.Tensors {
		if !floats.Finite(t.Values...) {
			return fmt.Errorf("not writing %s: %s is not finite", path, name)
		}
		views[name] = t
	}
	header := maps.Clone(c.Metadata)
	for _, key := range descriptionKeys {
		if views[key] != nil && header[versionKey] == strconv.Itoa(newestVersion) {
			return fmt.Errorf("not writing %s: this model cannot have a weight named %q", path, key)
		}
		if c.longDescriptions && header[key] != "" {
			views[key] = text(header[key])
			delete(header, key)
		}
	}
	if len(c.tables) > 0 {
		return atomicfile.WriteFile(path, func(file *os.File) error { return c.writeWithTables(file, views, header) })
	}
	if err := c.seal(header, nil); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		return safetensors.SerializeToWriter(views, header, &headerGuard{Writer: w})
	})
}

// A text is a tensor that holds the bytes of a string.
type text string

func (t text) DType() safetensors.DType { return safetensors.U8 }
func (t text) Shape() []uint64          { return []uint64{t.DataLen()} }
func (t text) DataLen() uint64          { return uint64(len(t)) }
func (t text) Data() []byte             { return []byte(t) }

// A headerGuard refuses a header that is past the format's limit, which the library
// checks only on reading. The library's first write is the header's length.
type headerGuard struct {
	io.Writer
	passed bool
}

func (g *headerGuard) Write(p []byte) (int, error) {
	if !g.passed {
		if bytes := binary.LittleEndian.Uint64(p); bytes > maxHeaderBytes {
			return 0, errLongHeader(bytes)
		}
		g.passed = true
	}
	return g.Writer.Write(p)
}
