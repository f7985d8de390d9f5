package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trainer/trainer/datasets"
)

// A text is a file's characters, each as its place in the alphabet. A byte that is not
// part of a UTF-8 character counts as one by itself, so any encoding can be learned.
type text struct {
	alphabet []string
	codes    []int32
}

func readText(path string) (text, error) {
	if path == "" {
		return text{}, errors.New("give a text file with --train")
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		return text{}, err
	}
	// A byte order mark says how the file is encoded.
	whole, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(contents))
	if err != nil {
		return text{}, err
	}
	whole = strings.ReplaceAll(whole, "\r\n", "\n")
	seen := map[string]bool{}
	for character := range strings.SplitSeq(whole, "") {
		seen[character] = true
	}
	t := text{alphabet: slices.Sorted(maps.Keys(seen))}
	t.codes, err = t.encode(whole)
	return t, err
}

func (t text) encode(characters string) ([]int32, error) {
	var codes []int32
	for character := range strings.SplitSeq(characters, "") {
		code, known := slices.BinarySearch(t.alphabet, character)
		if !known {
			return nil, fmt.Errorf("the training text does not have the character %q", character)
		}
		codes = append(codes, int32(code))
	}
	return codes, nil
}

// split holds out the last tenth. A training window may start anywhere, and those for validation lie end to end.
func (t text) split() (datasets.Data, error) {
	const shortest = 10 * (window + 1)
	if len(t.codes) < shortest || len(t.alphabet) < 2 {
		const format = "the text has %d characters of %d kinds, and needs at least %d characters of at least 2 kinds"
		return datasets.Data{}, fmt.Errorf(format, len(t.codes), len(t.alphabet), shortest)
	}
	cut := len(t.codes) * 9 / 10
	return datasets.Data{
		Train:      datasets.FromBatches(windows{codes: t.codes[:cut], stride: 1}),
		Validation: datasets.FromBatches(windows{codes: t.codes[cut:], stride: window}),
	}, nil
}

// windows is a datasets.BatchSource. An example's target is its input, one character later.
type windows struct {
	codes  []int32
	stride int
}

func (w windows) Len() int { return (len(w.codes)-window-1)/w.stride + 1 }

func (w windows) Fields() (inputs []datasets.Field, target datasets.Field) {
	field := func(name string) datasets.Field {
		return datasets.Field{Name: name, Type: datasets.Int32, Shape: []int{window}}
	}
	return []datasets.Field{field("characters")}, field("next")
}

func (w windows) Fill(examples []int32, batch datasets.Batch) error {
	for i, example := range examples {
		codes := w.codes[int(example)*w.stride:]
		copy(batch.Int32["characters"][i*window:], codes[:window])
		copy(batch.Int32["next"][i*window:], codes[1:window+1])
	}
	return nil
}
