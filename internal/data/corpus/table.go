package corpus

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/columns"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// A table of nothing but numbers, with classes for labels, is standardised as an array is.
// That needs only version 1 of the format. Any other table has each column prepared by itself.

// isPlain reports whether the examples' values can be used as they are, with none missing or left out.
func isPlain(e *raw.Examples) bool {
	return !slices.ContainsFunc(e.Table, func(column raw.Column) bool {
		return column.At >= 0 && (column.Kind != schema.Number || column.Missing > 0)
	})
}

func hasIgnored(e *raw.Examples) bool {
	return slices.ContainsFunc(e.Table, func(column raw.Column) bool { return column.Why == raw.Ignored })
}

// columnsOf returns a table's columns, or makes them up for the rows of an array.
func columnsOf(e *raw.Examples) []raw.Column {
	if e.Table != nil {
		return e.Table
	}
	var made []raw.Column
	for at := range e.Shape[0] {
		made = append(made, raw.Column{Title: fmt.Sprint(at + 1), Kind: schema.Number, At: at})
	}
	return made
}

// describeTable returns a schema that prepares each column by itself.
func describeTable(e *raw.Examples, binned bool, log *slog.Logger) (*schema.Schema, error) {
	read := columnsOf(e)
	table, reasons := columns.Fit(e, read, binned)
	logColumns(read, table, reasons, log)
	if len(table.Used()) == 0 {
		return nil, fmt.Errorf("%s has no column to learn from; the lines above say why", e.Name)
	}
	if err := checkVocabulary(e, table, log); err != nil {
		return nil, err
	}
	s := &schema.Schema{Input: []int{table.Width()}, Label: e.Label, LabelAt: 1, Table: table}
	if e.DecimalMark != 0 {
		s.DecimalMark = string(rune(e.DecimalMark))
	}
	for i, column := range e.Table {
		if column.BeforeLabel {
			s.LabelAt++
		}
		// The examples are to look like any others that are read for this schema.
		if table[i].Kind == schema.Skipped {
			e.Table[i].Kind = schema.Skipped
		}
	}
	return s, nil
}

// maxVocabulary is how many categories a table may list in all. Every node keeps the list in
// memory, and every checkpoint has a copy.
const maxVocabulary = 2_000_000

// checkVocabulary refuses a table with too many categories to list. It speaks up if a column
// has more than its embedding has room for.
func checkVocabulary(e *raw.Examples, table schema.Table, log *slog.Logger) error {
	listed := 0
	isComplete := true
	for i, column := range table {
		listed += len(column.Categories)
		if column.IDOnly && e.Table[i].Tally != nil {
			listed += e.Table[i].Tally.OtherWords
			isComplete = isComplete && e.Table[i].Tally.OtherWords == 0
		}
		if column.IDOnly || len(column.Categories) < columns.MaxCategories {
			continue
		}
		const remedy = "--model fm gives each a place of its own, and --hash-buckets takes any number"
		if e.LabelIsRating {
			return fmt.Errorf("%s: column %s has more ids than the %d that this model embeds; %s",
				e.Name, e.Table[i].Title, columns.MaxCategories, remedy)
		}
		log.Warn("all but a column's commonest categories share one place; "+remedy,
			"column", e.Table[i].Title, "kept", columns.MaxCategories)
	}
	if !isComplete {
		return fmt.Errorf("%s has too many different ids to list, about %d; --hash-buckets takes any number", e.Name, listed)
	}
	if listed > maxVocabulary {
		return fmt.Errorf("%s has %d different ids, which is over the limit of %d; --hash-buckets takes any number",
			e.Name, listed, maxVocabulary)
	}
	return nil
}

// usedColumns returns the examples' columns that a model takes, in its order.
func usedColumns(e *raw.Examples, table schema.Table) []raw.Column {
	var used []raw.Column
	for i, column := range columnsOf(e) {
		// A table's reader has matched the columns, but an array has every one of the training data's.
		skippedInArray := e.Table == nil && table[i].Kind == schema.Skipped
		if column.Kind != schema.Skipped && !skippedInArray {
			used = append(used, column)
		}
	}
	slices.SortFunc(used, func(a, b raw.Column) int { return a.At - b.At })
	return used
}

// maxColumnLines is how many columns of complete numbers are listed. All others always are.
const maxColumnLines = 50

// logColumns says what each column was taken for.
func logColumns(read []raw.Column, table schema.Table, reasons []string, log *slog.Logger) {
	unlisted := 0
	for i, column := range table {
		if column.Kind == schema.Skipped {
			log.Info("skipping a column", "column", read[i].Title, "because", reasons[i])
			continue
		}
		if len(table) > maxColumnLines && column.Kind == schema.Number && read[i].Missing == 0 {
			unlisted++
			continue
		}
		facts := []any{"column", read[i].Title, "as", describeColumn(column)}
		if read[i].Missing > 0 {
			facts = append(facts, "missing", read[i].Missing)
		}
		log.Info("taking a column", facts...)
	}
	if unlisted > 0 {
		log.Info("taking the other columns as numbers", "count", unlisted)
	}
}

func describeColumn(column schema.Column) string {
	switch {
	case column.Hash != nil:
		return "categories, hashed"
	case column.Embedded:
		return fmt.Sprintf("%d categories, embedded", len(column.Categories))
	case column.Kind == schema.Category:
		return fmt.Sprintf("%d categories", len(column.Categories))
	case column.Kind == schema.Date:
		return strings.TrimSpace(column.Order + " dates")
	}
	return "numbers"
}

// logPlainColumns is logColumns for a table that is standardised as a whole.
func logPlainColumns(e *raw.Examples, log *slog.Logger) {
	var table schema.Table
	var reasons []string
	for _, column := range e.Table {
		table = append(table, schema.Column{Kind: column.Kind})
		reasons = append(reasons, column.Why)
	}
	logColumns(e.Table, table, reasons, log)
}

// logGaps says what a trained model has to make up for in these examples.
func (s *Set) logGaps(log *slog.Logger) { logGaps(s.examples, s.schema, s.encoder, log) }

// logGaps counts unseen categories only if it is given the examples' encoder.
func logGaps(e *raw.Examples, s *schema.Schema, encoder *columns.Encoder, log *slog.Logger) {
	if e.Table == nil {
		return
	}
	read := usedColumns(e, s.Table)
	described := s.Table.Used()
	unseen := make([]int, len(read))
	if encoder != nil {
		unseen = encoder.Unseen()
	}
	for i, column := range read {
		where := []any{"file", e.Name, "column", column.Title}
		marked := s.Table != nil && described[i].Marked
		if column.Kind != schema.Category && column.Missing > 0 && !marked {
			log.Warn("filling missing cells with a typical value, as the training data had none",
				append(where, "missing", column.Missing)...)
		}
		if unseen[i] > 0 {
			log.Info("some categories were rare or absent in the training data", append(where, "cells", unseen[i])...)
		}
	}
}
