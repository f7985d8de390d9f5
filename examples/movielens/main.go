// Command movielens learns from MovieLens's ratings, and lists the ten films that a user has
// not rated and should like best. The files are those of GroupLens's ml-latest-small:
//
//	go run ./examples/movielens -ratings ratings.csv -movies movies.csv -user 1
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/trainer/trainer/engine/inference"
)

const listLength = 10

func main() {
	ratingsPath := flag.String("ratings", "ratings.csv", "a CSV `file` with a header, and the columns user, film and rating")
	moviesPath := flag.String("movies", "", "a CSV `file` with a header, and the columns film and title")
	user := flag.String("user", "1", "the user's `id`")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *ratingsPath, *moviesPath, *user); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, ratingsPath, moviesPath, user string) error {
	films, err := candidates(ratingsPath, user)
	if err != nil {
		return err
	}
	titles, err := readTitles(moviesPath)
	if err != nil {
		return err
	}
	model, err := train(ctx, ratingsPath)
	if err != nil {
		return err
	}
	ranked, err := rank(ctx, model, user, films)
	if err != nil {
		return err
	}
	for _, s := range ranked[:min(listLength, len(ranked))] {
		_, err := fmt.Fprintf(out, "%.2f  %s\n", s.rating, cmp.Or(titles[s.film], "film "+s.film))
		if err != nil {
			return err
		}
	}
	return nil
}

type suggestion struct {
	film   string
	rating float64
}

// rank predicts the user's rating of each film, and puts the highest first.
func rank(ctx context.Context, model *inference.Model, user string, films []string) ([]suggestion, error) {
	columns := model.Columns()
	if len(columns) != 2 {
		return nil, fmt.Errorf("the ratings must have a user and a film, but their other columns are %q", columns)
	}
	rows := make([]map[string]string, len(films))
	for i, film := range films {
		rows[i] = map[string]string{columns[0]: user, columns[1]: film}
	}
	predictions, err := model.PredictRows(ctx, rows)
	if err != nil {
		return nil, err
	}
	ranked := make([]suggestion, len(films))
	for i, film := range films {
		ranked[i] = suggestion{film: film, rating: predictions[i].Value}
	}
	slices.SortStableFunc(ranked, func(a, b suggestion) int { return cmp.Compare(b.rating, a.rating) })
	return ranked, nil
}
