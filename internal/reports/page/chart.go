package page

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Chart is some lines on common axes.
type Chart struct {
	Title string
	X     string // the label of the horizontal axis
	Lines []Line
	// Dots are examples, and Guide is a line to compare them with.
	Dots  []Point
	Guide Line
}

// A Line joins finite points. Those of a chart's later lines are also marked.
type Line struct {
	Name   string
	Points []Point
}

// A Point is one measurement.
type Point struct{ X, Y float64 }

// These are the plot's edges within the drawing of page.html.
const (
	leftEdge   = 48
	rightEdge  = 364
	topEdge    = 10
	bottomEdge = 190
)

// A Plot is a chart in the drawing's coordinates.
type Plot struct {
	XTicks []Tick
	YTicks []Tick
	Lines  []Line
	Dots   []Point
	Guide  Line
}

// A Tick is a round value on an axis.
type Tick struct {
	At    float64
	Label string
}

// Plot returns nil if there are no points.
func (c Chart) Plot() *Plot {
	var xs, ys []float64
	for _, line := range slices.Concat(c.Lines, []Line{c.Guide, {Points: c.Dots}}) {
		for _, p := range line.Points {
			xs = append(xs, p.X)
			ys = append(ys, p.Y)
		}
	}
	if len(xs) == 0 {
		return nil
	}
	xAxis := newAxis(slices.Min(xs), slices.Max(xs), leftEdge, rightEdge)
	yAxis := newAxis(slices.Min(ys), slices.Max(ys), bottomEdge, topEdge)
	place := func(points []Point) (placed []Point) {
		for _, p := range points {
			placed = append(placed, Point{X: xAxis.coordinate(p.X), Y: yAxis.coordinate(p.Y)})
		}
		return placed
	}
	plot := &Plot{
		XTicks: xAxis.ticks(),
		YTicks: yAxis.ticks(),
		Dots:   place(c.Dots),
		Guide:  Line{Name: c.Guide.Name, Points: place(c.Guide.Points)},
	}
	for _, line := range c.Lines {
		if len(line.Points) > 0 {
			plot.Lines = append(plot.Lines, Line{Name: line.Name, Points: place(line.Points)})
		}
	}
	return plot
}

// Path lists the points for an SVG polyline.
func (l Line) Path() string {
	var path strings.Builder
	for _, p := range l.Points {
		fmt.Fprintf(&path, "%g,%g ", p.X, p.Y)
	}
	return path.String()
}

// An axis has a tick at each multiple of step, from first times step to last times step.
type axis struct {
	step        float64
	first, last float64 // whole numbers
	start, end  float64 // the coordinates of the first tick and the last
	abbreviated bool    // labels are written as 20k
}

// newAxis widens a range of values to round ones, and lays it between two coordinates.
func newAxis(low, high, start, end float64) axis {
	// A flat line still needs a range.
	if high-low <= 1e-5*math.Abs(high) {
		low -= max(1, math.Abs(low)/100)
	}
	// The step is a power of ten times 1, 2, 5 or 10: the least that gives few enough intervals.
	const intervals = 5
	step := math.Pow(10, math.Floor(math.Log10((high-low)/intervals)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > intervals {
			step *= factor
		}
	}
	return axis{
		step:        step,
		first:       math.Floor(low / step),
		last:        math.Ceil(high / step),
		start:       start,
		end:         end,
		abbreviated: step >= 10_000 && high < 1e15,
	}
}

// coordinate returns where a value is drawn, to one decimal place.
func (a axis) coordinate(value float64) float64 {
	fraction := (value/a.step - a.first) / (a.last - a.first)
	exact := a.start + fraction*(a.end-a.start)
	return math.Round(10*exact) / 10
}

func (a axis) ticks() []Tick {
	var ticks []Tick
	for i := a.first; i <= a.last; i++ {
		value := i * a.step
		label := strconv.FormatFloat(value, 'g', 6, 64)
		if a.abbreviated {
			label = strings.ReplaceAll(humanize.SI(value, ""), " ", "")
		}
		ticks = append(ticks, Tick{At: a.coordinate(value), Label: label})
	}
	return ticks
}
