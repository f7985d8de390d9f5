package cache

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A copy's name depends on where the data is and on how it is read. Its stamp depends on the
// state of the files. So when the data changes, the new copy takes the place of the old one.

// pathFor returns the place of the copy that is read with those options.
func (c *cache) pathFor(o raw.Options) string {
	o.Like = whatReadersUse(o.Like)
	source, _ := filepath.Abs(c.scan.Name)
	identity, _ := json.Marshal([]any{source, c.shuffled, o}) // These are all plain values.
	sum := sha256.Sum256(identity)
	return filepath.Join(c.folder, fmt.Sprintf("%x.records", sum[:12]))
}

// whatReadersUse leaves out of a model's description what is applied only as batches are
// read, such as the scaling. Models that differ only in that share a copy.
func whatReadersUse(like *schema.Schema) *schema.Schema {
	if like == nil {
		return nil
	}
	used := &schema.Schema{
		Pixels:      like.Pixels,
		Frame:       like.Frame,
		Columns:     like.Columns,
		Label:       like.Label,
		LabelAt:     like.LabelAt,
		DecimalMark: like.DecimalMark,
	}
	if like.Table == nil {
		used.Input = like.Input
	}
	if like.Target != nil {
		used.Target = &schema.Target{}
	}
	for _, class := range like.Classes {
		if cell.IsMissing(class) { // Its rows would otherwise be left out.
			used.Classes = append(used.Classes, class)
		}
	}
	for _, c := range like.Table {
		used.Table = append(used.Table, schema.Column{Name: c.Name, Kind: c.Kind, Unit: c.Unit, Order: c.Order, Hash: c.Hash})
	}
	return used
}

// stampOf changes if a file is added, removed or written to. It also covers the program's
// version, since another may understand a file differently.
func stampOf(files []string) string {
	sum := sha256.New()
	if build, ok := debug.ReadBuildInfo(); ok {
		_, _ = fmt.Fprintln(sum, versionIn(build))
	}
	for _, file := range files {
		path, _ := filepath.Abs(file)
		_, _ = fmt.Fprintf(sum, "%q\n", path)
		// The reader says what is wrong with a file that is not there, or skips it.
		if info, err := os.Stat(file); err == nil {
			_, _ = fmt.Fprintln(sum, info.Size(), info.ModTime().UnixNano(), changeTime(file))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// versionIn returns the version of this module, in a program that may be someone else's.
func versionIn(build *debug.BuildInfo) string {
	for _, module := range build.Deps {
		if module.Path == "github.com/trainer/trainer" {
			return module.Version
		}
	}
	return build.Main.Version
}

// matchesWeights reports whether examples that were read by themselves are what reading them
// for the saved model would give. If so, it marks the columns that the model skips.
func (c *cache) matchesWeights(e *raw.Examples) bool {
	like := c.options.Like
	sameLabel := like.Label == e.Label || like.Label == ""
	switch {
	case e.OnePerFile:
		return slices.Equal(e.Shape, like.Input) && e.Whole.Records.Narrow == like.Pixels
	case !sameLabel, e.LabelGuessed && like.LabelAt > 1:
		return false
	case like.Table == nil:
		needsPreparing := func(c raw.Column) bool { return c.At >= 0 && (c.Kind != schema.Number || c.Missing > 0) }
		sameNames := like.Columns == nil || slices.Equal(like.Columns, e.Columns)
		return sameNames && graph.Size(e.Shape) == graph.Size(like.Input) && !slices.ContainsFunc(e.Table, needsPreparing)
	case !slices.EqualFunc(e.Table, like.Table, isReadAlike):
		return false
	}
	for i, column := range like.Table {
		e.Table[i].Kind = column.Kind
	}
	return true
}

func isReadAlike(read raw.Column, trained schema.Column) bool {
	if trained.Kind == schema.Skipped {
		return true
	}
	sameName := trained.Name == read.Name || trained.Name == ""
	sameHash := read.Hash == trained.Hash || read.Hash != nil && trained.Hash != nil && *read.Hash == *trained.Hash
	return sameName && sameHash && trained.Kind == read.Kind && trained.Unit == read.Unit && trained.Order == string(read.Order)
}
