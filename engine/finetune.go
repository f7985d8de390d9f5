package engine

import (
	"strings"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
)

// readSomeVariables is readVariables for a job with InitSkip. A variable that is not loaded
// starts as it would without Init.
func (s *setup) readSomeVariables(file *weights.File) ([]float32, error) {
	partial, err := file.MatchExcept(s.traced.LayoutAsMade(), s.InitSkip, s.tableNames()...)
	if err != nil {
		return nil, err
	}
	layout := s.traced.Layout()
	variables := s.traced.Initial(s.Seed)
	sourceOf := func(name string) string { return partial.Sources[name] }
	for i, values := range layout.Split(variables) {
		v := s.traced.Variables[i]
		if _, loaded := partial.Sources[v.Name]; !loaded {
			if v.Role == graph.Frozen {
				s.Logger.Warn("a variable is both fresh and frozen, so it keeps the values that the seed gives it", "name", v.Name)
			}
			continue
		}
		// Appending to this empty slice writes the variable in its place.
		if _, err := file.Append(values[:0], layout[i:i+1], sourceOf); err != nil {
			return nil, err
		}
	}
	s.logPartial(partial, file.TableNames())
	return variables, nil
}

func (s *setup) logPartial(partial weights.Partial, savedTables []string) {
	var loaded []string
	for _, w := range s.traced.LayoutAsMade() {
		source, ok := partial.Sources[w.Name]
		switch {
		case ok && source == w.Name:
			loaded = append(loaded, w.Name)
		case ok:
			loaded = append(loaded, w.Name+" from "+source)
		}
	}
	for _, name := range s.tableNames() {
		if s.initialTables[name] != nil {
			loaded = append(loaded, name)
		} else {
			partial.Fresh = append(partial.Fresh, name)
		}
	}
	for _, name := range savedTables {
		if s.initialTables[name] == nil {
			partial.Skipped = append(partial.Skipped, name)
		}
	}
	list := func(what string, names []string) {
		s.Logger.Info(what, "count", len(names), "names", strings.Join(names, ", "))
	}
	list("loaded from the starting weights", loaded)
	list("skipped in the starting weights", partial.Skipped)
	list("left fresh in the model", partial.Fresh)
}
