package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Even users like the westerns, which are the even films, and odd users like the musicals. So
// no film is better than another on average, and only the factors can tell them apart.
func TestAUserIsOfferedUnseenFilmsOfTheirOwnTaste(t *testing.T) {
	const users, films = 100, 60
	random := rand.New(rand.NewPCG(1, 2))
	title := func(film int) string { return fmt.Sprintf("%s, part %d", []string{"Western", "Musical"}[film%2], film) }
	movies := []byte("movieId,title,genres\n")
	ratings := []byte("userId,movieId,rating,timestamp\n")
	rated := map[[2]int]bool{}
	for film := range films {
		movies = fmt.Appendf(movies, "%d,%q,Drama\n", film, title(film))
		for user := range users {
			if random.IntN(5) < 2 {
				stars := 4.5 - 3*float64((user+film)%2)
				ratings = fmt.Appendf(ratings, "%d,%d,%.1f,%d\n", user, film, stars, 964982703+len(ratings))
				rated[[2]int{user, film}] = true
			}
		}
	}
	dir := t.TempDir()
	ratingsPath := filepath.Join(dir, "ratings.csv")
	moviesPath := filepath.Join(dir, "movies.csv")
	require.NoError(t, os.WriteFile(ratingsPath, ratings, 0o666))
	require.NoError(t, os.WriteFile(moviesPath, movies, 0o666))

	for user, taste := range []string{"Western", "Musical"} {
		var list strings.Builder
		require.NoError(t, run(t.Context(), &list, ratingsPath, moviesPath, fmt.Sprint(user)))
		require.Equal(t, 10, strings.Count(list.String(), "\n"))
		require.Equal(t, 10, strings.Count(list.String(), taste), list.String())
		for film := range films {
			if rated[[2]int{user, film}] {
				require.NotContains(t, list.String(), title(film)+"\n")
			}
		}
	}
	require.ErrorContains(t, run(t.Context(), os.Stdout, ratingsPath, moviesPath, "nobody"), `no rating by user "nobody"`)
}
