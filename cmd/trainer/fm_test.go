//go:build unix

package main

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine/inference"
)

// ratingOf is the mean of 3, an item's bias of 1 either way, and 1 more or less by the user's taste.
// A model with only biases thus has an RMSE of 1.
func ratingOf(user, item int) int { return 3 + (2*(item/2%2) - 1) + (2*((user+item)%2) - 1) }

// ratings formats a user, an item, a rating and a time in each row.
func ratings(seed uint64, rows int, header, format string) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	text := []byte(header)
	for i := range rows {
		user, item := random.IntN(80), random.IntN(70)
		text = fmt.Appendf(text, format, user, item, ratingOf(user, item), 881250949+i)
	}
	return text
}

// predictions returns the last column of what predict prints.
func (d desk) predictions(args ...string) (values []float64) {
	stdout, _ := d.run(append([]string{"predict"}, args...)...)
	rows, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	require.NoError(d, err)
	for _, row := range rows[1:] {
		value, err := strconv.ParseFloat(row[len(row)-1], 64)
		require.NoError(d, err)
		values = append(values, value)
	}
	return values
}

func TestAutoFactorizesRatingsAndAnswersForUnseenIDs(t *testing.T) {
	d := newDesk(t)
	const header, format = "userId,movieId,rating,timestamp\n", "user %d,%d,%d.0,%d\n"
	d.write("train.csv", ratings(1, 3000, header, format))
	d.write("test.csv", ratings(2, 300, header, format))
	log := d.train("--train train.csv --test test.csv --auto --epochs 8 --learning-rate 0.02 --save auto").log
	require.Less(t, d.report()["test_rmse"], 0.4)

	chosen := regexp.MustCompile(`--auto chose: (.*--model fm.*)`).FindStringSubmatch(log)
	require.NotNil(t, chosen, log)
	d.run("--train train.csv --test test.csv --epochs 8 --learning-rate 0.02 --save by-hand", chosen[1])
	require.Equal(t, d.read("auto"), d.read("by-hand"))

	d.write("new.csv", []byte("userId,movieId\nuser 1,2\nstranger,0\nstranger,2\nuser 1,999\nstranger,999\n"))
	predicted := d.predictions("--weights auto new.csv")
	require.InDeltaSlice(t, []float64{5, 2, 4, 3, 3}, predicted, 0.5)
	model, err := inference.Load(d.path("auto"), nil)
	require.NoError(t, err)
	answer, err := model.PredictRow(t.Context(), map[string]string{"userId": "stranger", "movieId": "2.0"})
	require.NoError(t, err)
	require.InDelta(t, predicted[2], answer.Value, 1e-6)

	_, log = d.run("--train test.csv --auto --init auto --steps 2")
	require.Contains(t, log, "--model fm")
}

func TestHashedRatingsWithNoHeaderStayInTheirRange(t *testing.T) {
	d := newDesk(t)
	d.write("ratings.dat", ratings(1, 2000, "", "u%d::i%d::%d::%d\n"))
	d.run("--train ratings.dat --model fm --hash-buckets 50000 --optimizer adagrad --learning-rate 0.2 --epochs 5 --save m")
	d.write("pairs.txt", ratings(2, 200, "", "u%[1]d\ti%[2]d\n"))
	predicted := d.predictions("--weights m pairs.txt")
	require.Len(t, predicted, 200)
	atTheTop := 0
	for _, rating := range predicted {
		require.True(t, rating >= 1 && rating <= 5, rating)
		if rating > 4.9999 {
			atTheTop++
		}
	}
	require.Positive(t, atTheTop, "no prediction needed the limit")
}

// The class depends on two ids together, or on an id and a number together, so no linear model can learn it.
func TestModelsOfIDsLearnClassesFromPairs(t *testing.T) {
	for name, c := range map[string]struct {
		flags   string
		classOf func(shop, day int, price float64) int
	}{
		"two classes":   {"--model fm", func(shop, day int, _ float64) int { return (shop + day) % 2 }},
		"three classes": {"--model fm", func(shop, day int, _ float64) int { return (shop + day) % 3 }},
		"a number":      {"--model fm", func(shop, _ int, price float64) int { return (shop + int(price)) % 2 }},
		"hashed layers": {"--hash-buckets 100000 --hidden 16", func(shop, day int, _ float64) int { return (shop + day) % 2 }},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			random := rand.New(rand.NewPCG(1, 0))
			text := []byte("label,shop,day,price\n")
			for range 1000 {
				shop, day, price := random.IntN(12), random.IntN(6), 2*random.Float64()
				text = fmt.Appendf(text, "%d,%d,%d,%.5f\n", c.classOf(shop, day, price), shop, day, price)
			}
			d.write("sales.csv", text)
			r := d.train("--train sales.csv --validation-size 200 --optimizer adagrad --learning-rate 0.2 --steps 300", c.flags)
			require.Greater(t, *r.ValidationAccuracy, 0.93)
		})
	}
}

func TestMistakesWithModelsOfIDsAreNamed(t *testing.T) {
	d := newDesk(t)
	d.write("ratings.csv", ratings(1, 200, "user,item,rating,time\n", "%d,%d,%d,%d\n"))
	d.write("plays.csv", ratings(1, 200, "listener,song,plays\n", "%d,%d,%d%d\n"))
	d.run("--train ratings.csv --hash-buckets 1000 --steps 1 --save m")
	for flags, message := range map[string]string{
		"--train ratings.csv --model fm --hidden 8":        "no hidden layers",
		"--train ratings.csv --hash-buckets 2147483648":    "2147483647",
		"--train ratings.csv --hash-buckets 2000 --init m": "trained with --hash-buckets 1000",
		"--train plays.csv --model fm":                     "--label-column",
	} {
		output, err := d.command(flags).CombinedOutput()
		require.Error(t, err, flags)
		require.Contains(t, string(output), message)
	}
}
