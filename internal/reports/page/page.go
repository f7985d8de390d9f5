// Package page writes a result as one HTML file that needs no other, and no script.
package page

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"image"
	"image/png"
	"io"
	"math"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/trainer/trainer/internal/reports/assess"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/support/plain"
)

//go:embed page.html
var source string

// A Page is what there is to show.
type Page struct {
	Title  string
	Facts  []Fact
	Charts []Chart
	// Report is nil for a model that does not classify.
	Report *assess.Report
	// Regression is set in its place for a model that predicts one number.
	Regression *assess.Regression
	// Files, if it is set, names the file of each of the report's examples.
	Files []string
}

// A Fact is a headline figure.
type Fact struct{ Name, Value string }

// Write replaces the file at path.
func (p Page) Write(path string) error {
	functions := template.FuncMap{
		"text":         plain.Text,
		"percent":      assess.Percent,
		"quantity":     assess.Quantity,
		"dataURL":      dataURL,
		"shade":        shade,
		"ordinal":      func(i int) int { return i + 1 },
		"fitsMatrix":   p.fitsMatrix,
		"hasLongNames": p.hasLongNames,
	}
	t, err := template.New("").Funcs(functions).Parse(source)
	if err != nil {
		return err
	}
	if p.Report != nil {
		p.Charts = append(slices.Clip(p.Charts), confidenceChart(p.Report))
	}
	if p.Regression != nil {
		p.Charts = slices.Concat(regressionCharts(p.Regression), p.Charts)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return t.Execute(w, p) })
}

func (p Page) fitsMatrix() bool { return len(p.Report.Classes) <= assess.MatrixClasses }

// hasLongNames reports whether the matrix's columns need their headings turned upright.
func (p Page) hasLongNames() bool {
	return slices.ContainsFunc(p.Report.Classes, func(c assess.Class) bool { return len(c.Name) > 4 })
}

// confidenceChart shows what is gained by leaving the doubtful examples to a person.
func confidenceChart(r *assess.Report) Chart {
	var points []Point
	var guesses, right int
	for _, bin := range slices.Backward(r.Confidence[:]) {
		if bin.Guesses == 0 {
			continue
		}
		guesses += bin.Guesses
		right += bin.Right
		points = append(points, Point{
			X: 100 * float64(guesses) / float64(r.Examples),
			Y: 100 * float64(right) / float64(guesses),
		})
	}
	return Chart{
		Title: "Accuracy of the surest guesses, %",
		X:     "% of the examples, surest first",
		Lines: []Line{{Points: points}},
	}
}

// shade returns how strongly to colour a cell of the matrix, as a percentage. The square
// root keeps a few examples visible beside many.
func shade(count, rowTotal int) int {
	share := float64(count) / float64(max(1, rowTotal))
	return int(70 * math.Sqrt(share))
}

// dataURL shrinks a large picture, and encodes it to go inside the page.
func dataURL(img *image.NRGBA) (template.URL, error) {
	const maxSide = 224
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, imaging.Fit(img, maxSide, maxSide, imaging.Linear)); err != nil {
		return "", err
	}
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes())), nil
}
