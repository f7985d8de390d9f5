package assess

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/mattn/go-runewidth"
)

// Percent writes a share, or a dash for none.
func Percent(share *float64) string {
	if share == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f%%", (*share)*100)
}

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	heading := func(text string) {
		_, _ = out.WriteString(text) // Flush reports a failure
	}
	heading(fmt.Sprintf("accuracy: %s (%d of %d)\n", Percent(new(r.Accuracy())), r.Right, r.Examples))
	heading(fmt.Sprintf("log loss: %.4f\n", r.LogLoss()))
	if area := r.AUC(); area != nil {
		heading(fmt.Sprintf("AUC: %.4f\n", *area))
	}
	heading("\n")
	table := [][]string{{"class", "precision", "recall", "examples"}}
	for i, c := range r.Classes {
		table = append(table, []string{r.Name(i), Percent(c.Precision()), Percent(c.Recall()), strconv.Itoa(c.Examples)})
	}
	writeTable(out, table)
	if len(r.Classes) <= MatrixClasses {
		heading("\nconfusion matrix: a row for each true class, a column for each guess\n")
		writeTable(out, r.matrix())
		return out.Flush()
	}
	heading("\ncommonest confusions (--json has them all)\n")
	table = [][]string{{"class", "taken for", "examples"}}
	for _, c := range r.Commonest() {
		table = append(table, []string{r.Name(c.Label), r.Name(c.Class), strconv.Itoa(c.Count)})
	}
	writeTable(out, table)
	return out.Flush()
}

// matrix returns the confusion matrix as a table. It heads the columns with numbers where
// the names would make it too wide.
func (r *Report) matrix() [][]string {
	const roomForNames = 64 // characters, for all the columns together
	widest := max(4, roomForNames/len(r.Classes))
	numbered := slices.ContainsFunc(r.Classes, func(c Class) bool { return len(c.Name) > widest })
	table := [][]string{{""}}
	for label := range r.Classes {
		top := r.Name(label)
		row := []string{r.Name(label)}
		if numbered {
			top = fmt.Sprintf("(%d)", label+1)
			row[0] = top + " " + row[0]
		}
		for class := range r.Classes {
			row = append(row, strconv.Itoa(r.Count(label, class)))
		}
		table[0] = append(table[0], top)
		table = append(table, row)
	}
	return table
}

// writeTable aligns the first column to the left, and the others to the right.
func writeTable(out *bufio.Writer, table [][]string) {
	widths := make([]int, len(table[0]))
	for _, row := range table {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell))
		}
	}
	for _, row := range table {
		line := runewidth.FillRight(row[0], widths[0])
		for i, cell := range row[1:] {
			line += runewidth.FillLeft(cell, widths[i+1]+2)
		}
		_, _ = out.WriteString(line + "\n")
	}
}

// jsonMatrixClasses is the most for which programs get the confusion matrix, which
// grows with their square. The list of confusions says the same for any number.
const jsonMatrixClasses = 1000

type jsonReport struct {
	Examples   int         `json:"examples"`
	Accuracy   float64     `json:"accuracy"`
	LogLoss    float64     `json:"log_loss"`
	AUC        *float64    `json:"auc"`
	Classes    []jsonClass `json:"classes"`
	Matrix     [][]int32   `json:"confusion_matrix"`
	Confusions []Confusion `json:"confusions"`
}

type jsonClass struct {
	Name      string   `json:"name"`
	Precision *float64 `json:"precision"`
	Recall    *float64 `json:"recall"`
	Examples  int      `json:"examples"`
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(w io.Writer) error {
	report := jsonReport{
		Examples:   r.Examples,
		Accuracy:   r.Accuracy(),
		LogLoss:    r.LogLoss(),
		AUC:        r.AUC(),
		Confusions: r.confusions(),
	}
	for _, c := range r.Classes {
		report.Classes = append(report.Classes, jsonClass{
			Name:      c.Name,
			Precision: c.Precision(),
			Recall:    c.Recall(),
			Examples:  c.Examples,
		})
	}
	if len(r.Classes) <= jsonMatrixClasses {
		for range r.Classes {
			report.Matrix = append(report.Matrix, make([]int32, len(r.Classes)))
		}
		for cell, count := range r.counts {
			report.Matrix[cell.label][cell.guess] = int32(count)
		}
	}
	return json.NewEncoder(w).Encode(report)
}
