package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"slices"
)

// fewestRatings keeps out films that one or two admirers would put at the top of every list.
const fewestRatings = 10

// candidates returns the films that enough others have rated, and that the user has not.
func candidates(ratingsPath, user string) ([]string, error) {
	counts := map[string]int{}
	rated := map[string]bool{}
	err := forEachPair(ratingsPath, func(rater, film string) {
		counts[film]++
		if rater == user {
			rated[film] = true
		}
	})
	if err != nil {
		return nil, err
	}
	if len(rated) == 0 {
		return nil, fmt.Errorf("%s has no rating by user %q", ratingsPath, user)
	}
	var films []string
	for film, count := range counts {
		if count >= fewestRatings && !rated[film] {
			films = append(films, film)
		}
	}
	slices.Sort(films)
	return films, nil
}

// readTitles returns each film's title. There are none if the path is empty.
func readTitles(moviesPath string) (map[string]string, error) {
	titles := map[string]string{}
	if moviesPath == "" {
		return titles, nil
	}
	err := forEachPair(moviesPath, func(film, title string) { titles[film] = title })
	return titles, err
}

// forEachPair calls use with the first two cells of each row below a CSV file's header.
func forEachPair(path string, use func(first, second string)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	rows := csv.NewReader(file)
	for isHeader := true; ; isHeader = false {
		cells, err := rows.Read()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case len(cells) < 2:
			return fmt.Errorf("%s must have commas between its columns", path)
		case !isHeader:
			use(cells[0], cells[1])
		}
	}
}
