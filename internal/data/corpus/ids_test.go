package corpus

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/columns"
	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/formats/schema"
)

func idsOf(set *Set, example int) []int32 {
	count, _ := set.Schema().Table.Embedding()
	ids := make([]int32, count)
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

func TestRatingsAsPeopleHaveThemAreTwoIDsAndARegression(t *testing.T) {
	files := []struct{ header, format string }{
		{"user,item,rating", "%d,%d,%d"},
		{"userId,movieId,rating,timestamp", "%d,%d,%d.0,9649827%02d"},
		{"", "%d\t%d\t%d\t8812509%02d"},
		{"", "%d::%d::%d::9783007%02d"},
		{"", "%d %d %d"},
		{"reviewerID,asin,overall,unixReviewTime", "A%dZ,B00%d,%d.0,13935456%02d"},
		{"User-ID;ISBN;Book-Rating", "%d;0345%02dX;%d"},
		{"rating,customer,film,rated_at", "%[3]d,Person %[1]d,Film: part %[2]d,20%02[4]d-01-02"},
	}
	for _, file := range files {
		text := rows(file.header, 60, func(i int) string {
			values := []any{1 + i/10, 1 + i%7, 1 + i%5, i}
			return fmt.Sprintf(file.format, values[:strings.Count(file.format, "%")]...)
		})
		c, err := load(t, text, text, Options{Options: raw.Options{IDs: true}})
		require.NoError(t, err, file.format)
		described := c.Train.Schema()
		require.Equal(t, []int{0}, described.Input, file.format)
		require.Equal(t, &schema.Range{Low: 1, High: 5}, described.Target.Range, file.format)
		require.Equal(t, 60, c.Test.Len(), file.format)
		// The six users come after the id of any other user, and so do the seven items.
		require.Equal(t, []int32{6, 11}, idsOf(c.Test, 59), file.format)
	}
}

func TestWholeNumbersAreIDsUnlessTheCategoriesAreListed(t *testing.T) {
	text := rows("n,shop,age,weight,time,label", 40, func(i int) string {
		return fmt.Sprintf("%d,%d,%d,%d.5,%d,%d", i, i%3, 20+i%9, i, 1000+i%5, i%2)
	})
	kinds := func(o raw.Options) (list []schema.Kind) {
		c, err := load(t, text, "", Options{Options: o})
		require.NoError(t, err)
		for _, column := range c.Train.Schema().Table {
			list = append(list, column.Kind)
		}
		return list
	}
	require.Equal(t, []schema.Kind{"skipped", "category", "category", "number", "number"}, kinds(raw.Options{IDs: true}))
	require.Equal(t, []schema.Kind{"skipped", "category", "number", "number", "number"},
		kinds(raw.Options{HashBuckets: 10, Categorical: []string{"shop"}}))
}

func TestUnixTimesWithNoNameAreNotIDs(t *testing.T) {
	text := rows("0,7,1700000000,1700000000000,1", 60, func(i int) string {
		return fmt.Sprintf("%d,%d,%d,%d,%d", i%2, i%7, 1_700_000_000+i/3, 1_700_000_000_000+1500*i, i%9*400_000_000)
	})
	for _, o := range []raw.Options{{IDs: true}, {HashBuckets: 100}} {
		c, err := load(t, text, "", Options{Options: o})
		require.NoError(t, err)
		for i, want := range []schema.Kind{schema.Category, schema.Number, schema.Number, schema.Category} {
			require.Equal(t, want, c.Train.Schema().Table[i].Kind, i)
		}
	}
}

func TestManyIDsAreAllKeptOrRefused(t *testing.T) {
	const users = columns.MaxCategories + 50
	text := rows("user,item,rating", 2*users, func(i int) string { return fmt.Sprintf("%d,%d,%d", i/2, i%3, 1+i%5) })
	c, err := load(t, text, "", Options{Options: raw.Options{IDs: true}})
	require.NoError(t, err)
	require.Len(t, c.Train.Schema().Table[0].Categories, users)
	_, err = load(t, text, "", Options{Features: Binned})
	require.ErrorContains(t, err, "--hash-buckets")
}

func TestTrainingFurtherWidensTheRangeOfRatings(t *testing.T) {
	first, err := load(t, "user,item,rating\n1,1,2\n2,2,3\n1,2,4\n", "", Options{Options: raw.Options{IDs: true}})
	require.NoError(t, err)
	saved := &Saved{Schema: first.Train.Schema()}
	later, err := load(t, "user,item,rating\n1,1,3\n2,2,5\n", "", Options{Saved: saved})
	require.NoError(t, err)
	require.Equal(t, &schema.Range{Low: 2, High: 5}, later.Train.Schema().Target.Range)
	require.Equal(t, &schema.Range{Low: 2, High: 4}, saved.Schema.Target.Range)
}

func TestAnIDIsTheSameWithAThousandsSeparator(t *testing.T) {
	for _, o := range []raw.Options{{IDs: true}, {HashBuckets: 1000}} {
		c, err := load(t, "user,item,rating\n1,1015,2\n2,7,3\n1,7,4\n", "user,item,rating\n1,\"1,015\",2\n", Options{Options: o})
		require.NoError(t, err)
		require.Equal(t, idsOf(c.Train, 0), idsOf(c.Test, 0))
	}
}

func TestIDsThatSeldomRepeatAreKept(t *testing.T) {
	text := rows("buyer,order,price,label", 100, func(i int) string { return fmt.Sprintf("b%d,o%d,%d.5,%d", i%70, i, i, i%2) })
	c, err := load(t, text, "", Options{Options: raw.Options{IDs: true}})
	require.NoError(t, err)
	require.Len(t, c.Train.Schema().Table[0].Categories, 70)
	require.Equal(t, schema.Skipped, c.Train.Schema().Table[1].Kind)
}
