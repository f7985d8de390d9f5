package corpus

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

func idsOf(set *Set, example int) []int32 {
	columns, _ := set.Schema().Table.Embedding()
	ids := make([]int32, columns)
	set.Inputs(example, make([]float32, set.Schema().Input[0]), ids)
	return ids
}

// Saved models depend on these ids. They were worked out with XXH64 from R's digest package.
func TestHashedIDsAreThoseOfTheFormat(t *testing.T) {
	cases := []struct {
		cell string
		id   int32
	}{
		{"7", 1300919331},
		{"7.0", 1300919331},
		{"007", 1300919331},
		{"7e+00", 1300919331},
		{"-3", 1773424363},
		{"2.50", 1655147203},
		{"", 1681425926},
		{"NA", 1681425926},
		{" ZOË  Smith.", 1061172093},
		{"12345678901234567891", 1713510770},
		{"12345678901234567892", 1481972583},
	}
	text := rows("a,b,label", len(cases), func(i int) string { return fmt.Sprintf("%s,7,%d", cases[i].cell, i%2) })
	c, err := load(t, text, text, Options{Options: raw.Options{HashBuckets: schema.MaxBuckets, Categorical: []string{"a", "b"}}})
	require.NoError(t, err)
	for i, want := range cases {
		require.Equal(t, []int32{want.id, 1418386548}, idsOf(c.Train, i), want.cell)
		require.Equal(t, idsOf(c.Train, i), idsOf(c.Test, i), want.cell)
	}
}

// A training column starts to be hashed part of the way down, or at the end. A test column is from its first row.
func TestHashingKeepsNoVocabularyAndGivesOneIDWheneverItStarts(t *testing.T) {
	text := rows("word,whole,long,price,day,label", 2500, func(i int) string {
		word := fmt.Sprint("w", i)
		if i%10 == 0 {
			word = fmt.Sprint(i)
		}
		return fmt.Sprintf("%s,%d,9007199254740993%04d,$%d,%d-01-02,%d", word, i%700, i, i, 1000+i, i%2)
	})
	c, err := load(t, text, text, Options{Options: raw.Options{HashBuckets: 1 << 30}})
	require.NoError(t, err)
	described := c.Train.Schema()
	for i, column := range described.Table {
		require.Equal(t, i < 3, column.Hash != nil, column.Name)
		require.Empty(t, column.Categories)
		require.Empty(t, c.Train.Examples().Table[i].Words)
	}
	longIDs := map[int32]bool{}
	for i := range c.Train.Len() {
		require.Equal(t, idsOf(c.Test, i), idsOf(c.Train, i))
		longIDs[idsOf(c.Train, i)[2]] = true
	}
	require.Len(t, longIDs, 2500)
	stored, err := schema.Stored(map[string]string{schema.Key: described.Encode()})
	require.NoError(t, err)
	require.Equal(t, described, stored)
}
