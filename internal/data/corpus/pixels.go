package corpus

import (
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// Files write pixels as whole numbers from 0 to 255, or as fractions from 0 to 1. A
// row of nothing but 0 and 1 could be either, so the schema records which the
// training data used.

// convertTrainingPixels turns the training data's pixels into bytes, and sets s.Fractions.
// If the data has nothing but 0 and 1, s.Fractions keeps the value that it had.
func convertTrainingPixels(e *raw.Examples, s *schema.Schema) error {
	if e.Floats == nil {
		s.Fractions = s.Fractions && !e.OnePerFile && slices.Max(e.Bytes) <= 1
		return convertPixels(e, s)
	}
	s.Fractions = slices.Min(e.Floats) >= 0 && slices.Max(e.Floats) <= 1
	firstNonByte := slices.IndexFunc(e.Floats, notAByte)
	if firstNonByte >= 0 && !s.Fractions {
		return notAPixelError(e, firstNonByte)
	}
	return convertPixels(e, s)
}

// convertPixels turns pixels into bytes from 0 to 255. What a row becomes depends on
// that row alone, except in the case that convertFloatPixels warns of.
func convertPixels(e *raw.Examples, s *schema.Schema) error {
	if e.Floats != nil {
		return convertFloatPixels(e, s)
	}
	if !s.Fractions || e.OnePerFile {
		return nil
	}
	// The training data wrote white as 1.
	for row := range slices.Chunk(e.Bytes, graph.Size(e.Shape)) {
		if slices.Max(row) != 1 {
			continue
		}
		for i := range row {
			row[i] *= 255
		}
	}
	return nil
}

func convertFloatPixels(e *raw.Examples, s *schema.Schema) error {
	width := graph.Size(e.Shape)
	pixels := make([]uint8, len(e.Floats))
	// Weights from the first release do not say whether their data had fractions. For a
	// row of nothing but 0 and 1, the rest of the file is then the only evidence.
	fileHasFractions := slices.ContainsFunc(e.Floats, notAByte)
	guessedRow := -1
	for first := 0; first < len(e.Floats); first += width {
		row := e.Floats[first:][:width]
		firstNonByte := slices.IndexFunc(row, notAByte)
		largest := slices.Max(row)
		factor := 1.0
		switch {
		case firstNonByte >= 0 && (slices.Min(row) < 0 || largest > 1):
			return notAPixelError(e, first+firstNonByte)
		case firstNonByte >= 0:
			factor = 255
		case largest == 1 && s.Fractions:
			factor = 255
		case largest == 1 && fileHasFractions:
			factor = 255
			guessedRow = first / width
		}
		for i, x := range row {
			pixels[first+i] = uint8(math.Round(factor * x))
		}
	}
	if guessedRow >= 0 {
		slog.Warn("an example has only 0 and 1, and its 1 is taken for white because other examples have fractions; "+
			"alone it would be nearly black, so write such pixels from 0 to 255", "file", e.Name, "example", guessedRow+1)
	}
	e.Bytes = pixels
	e.Floats = nil
	return nil
}

func notAByte(x float64) bool { return x < 0 || x > 255 || x != math.Trunc(x) }

// notAPixelError reports the value at that index of e.Floats.
func notAPixelError(e *raw.Examples, index int) error {
	example := index / graph.Size(e.Shape)
	return fmt.Errorf("%s: example %d has the value %v, but pixels are whole numbers from 0 to 255, or all from 0 to 1; "+
		"train with --features numeric if these are not pixels", e.Name, example+1, e.Floats[index])
}
