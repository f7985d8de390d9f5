package schema

import (
	"math"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// MaxBuckets is the most rows that a table of hashed categories can have, since ids are int32.
const MaxBuckets = math.MaxInt32

// A Hash gives each category of a column its id, with no list of the categories. Saved
// models depend on the ids, so the formula can never change. docs/formats.md states it.
type Hash struct {
	// Buckets is the number of ids, which all the hashed columns of a table share.
	Buckets int `json:"buckets"`
	// Salt differs from column to column, so that user 7 and item 7 get different ids.
	Salt int `json:"salt"`
}

// ID takes a category in the form that Column.Categories would have.
func (h Hash) ID(category string) int32 {
	var room [64]byte
	return h.idOf(append(h.appendPrefix(room[:0]), category...))
}

// IDOfInteger is a faster ID for a category that is a whole number.
func (h Hash) IDOfInteger(n int64) int32 {
	var room [64]byte
	return h.idOf(strconv.AppendInt(h.appendPrefix(room[:0]), n, 10))
}

func (h Hash) appendPrefix(key []byte) []byte {
	return append(strconv.AppendInt(key, int64(h.Salt), 10), ':')
}

func (h Hash) idOf(key []byte) int32 { return int32(xxhash.Sum64(key) % uint64(h.Buckets)) }
