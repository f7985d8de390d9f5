package table

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

// With Options.HashBuckets, or a model that was trained so, the value of a category is its
// hashed id. A column is hashed cell by cell from the moment that it is known to hold
// categories, so that its words do not pile up in memory.

// knownHash returns the hash of a column that is sure to be hashed before any row is read, or nil.
func (r *Reader) knownHash(f *feature) *schema.Hash {
	if len(r.trained) > 0 {
		return r.trained[f.at].Hash
	}
	if r.hashesCategories() && r.isDeclared(f) {
		return r.newHash(f)
	}
	return nil
}

// hashesCategories reports whether this is training data whose categories are to be hashed.
func (r *Reader) hashesCategories() bool { return r.options.HashBuckets > 0 && r.options.Like == nil }

func (r *Reader) newHash(f *feature) *schema.Hash {
	return &schema.Hash{Buckets: r.options.HashBuckets, Salt: f.at + 1}
}

// hashCell returns the id of a hashed column's cell.
func (r *Reader) hashCell(f *feature, row Row) (float64, error) {
	contents := row.Cells[f.column]
	x, isPlain := f.parsePlain(contents)
	if isPlain {
		return hashNumber(f.hash, x), nil
	}
	return r.hashText(f, text{contents: contents, firstLine: row.Line, rows: 1})
}

func hashNumber(hash *schema.Hash, x float64) float64 {
	if x == math.Trunc(x) {
		return float64(hash.IDOfInteger(int64(x)))
	}
	return float64(hash.ID(cell.NumberCategory(x)))
}

// hashText also counts the cells that are missing.
func (r *Reader) hashText(f *feature, t text) (float64, error) {
	if !utf8.ValidString(t.contents) {
		return 0, r.cellError(t.firstLine, f.column, fmt.Errorf("%.40q %w", t.contents, raw.ErrNotUTF8))
	}
	word := cell.WordCategory(t.contents)
	if word == "" {
		f.missingHashed += t.rows
	}
	return float64(f.hash.ID(word)), nil
}

// hashColumnsOfWords starts to hash each column that has gathered many texts, if those are
// words or long ids. Dates and amounts are looked at again when their number has doubled.
func (r *Reader) hashColumnsOfWords() error {
	for _, f := range r.read {
		if len(f.texts) <= max(SampleRows, 2*f.textsSurveyed) {
			continue
		}
		f.textsSurveyed = len(f.texts)
		s := r.survey(f)
		if !s.mostly(wordForm) && !r.holdsWholeIDs(f, s) {
			continue
		}
		if err := r.startHashing(f); err != nil {
			return err
		}
	}
	return nil
}

// startHashing replaces the values that a column has so far with their ids, and forgets its texts.
func (r *Reader) startHashing(f *feature) error {
	if err := r.Examples.ToFloats(); err != nil {
		return err
	}
	f.hash = r.newHash(f)
	for example := range r.rows {
		if f.textIn(example) == noText {
			value := &r.Examples.Floats[r.valueAt(f, example)]
			*value = hashNumber(f.hash, *value)
		}
	}
	ids := make([]float64, len(f.texts))
	for i, t := range f.texts {
		id, err := r.hashText(f, t)
		if err != nil {
			return err
		}
		ids[i] = id
	}
	err := r.replaceTexts(f, ids)
	f.texts = nil
	f.indexOf = nil
	f.textOf = nil
	return err
}

// asHashed settles a column whose categories are hashed.
func (r *Reader) asHashed(f *feature) (raw.Column, error) {
	if f.hash == nil {
		if err := r.startHashing(f); err != nil {
			return raw.Column{}, err
		}
	}
	return raw.Column{Kind: schema.Category, At: f.at, Hash: f.hash, IDOnly: true, Missing: f.missingHashed}, nil
}
