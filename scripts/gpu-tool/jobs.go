package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// A job is one row of the benchmark. scripts/peers/torch_gpu.py has the same jobs under the same names.
type job struct {
	name      string
	precision string
	flags     string // Its paths are within the folder of made-up data.
	batch     int
	// logEvery is the number of steps between progress lines. Each line waits for the
	// GPU, so they must be some milliseconds apart even on the fastest card.
	logEvery int
}

func (j job) inBF16() job {
	j.precision = "bf16"
	return j
}

// jobs has the most important ones first, since the check may run out of time.
func jobs(size sizes) []job {
	reference := job{"reference", "float32", "--data-dir digits", 128, 2000}
	wide := job{"wide", "float32", "--data-dir digits --hidden 1024,1024", 256, 500}
	lenet := job{"lenet5", "float32", "--data-dir digits --model lenet5", 128, 200}
	resnet := job{"resnet20", "float32", "--data-dir pictures --model resnet20 --momentum 0.9 --weight-decay 0.0001", 128, 20}
	gpt := job{"gpt", "float32", "--train text.txt", 12, 50}
	const clickFlags = "--train clicks.csv --label-column click --hash-buckets %d --embedding-size 16 --hidden 64 " +
		"--optimizer adagrad --learning-rate 0.02"
	clicks := job{"clicks", "float32", fmt.Sprintf(clickFlags, clickColumns*size.IDsInColumn), 1024, 20}
	return []job{reference, wide, lenet, resnet, gpt, clicks, wide.inBF16(), resnet.inBF16(), gpt.inBF16()}
}

// sizes are those of the made-up data. No GPU kernel's speed depends on the values.
type sizes struct {
	Examples    int `json:"examples"`
	PictureSide int `json:"picture_side"`
	IDsInColumn int `json:"ids_in_column"`
}

var (
	fullSizes      = sizes{Examples: 50_000, PictureSide: 32, IDsInColumn: 400_000}
	rehearsalSizes = sizes{Examples: 100, PictureSide: 8, IDsInColumn: 100}
)

const (
	classes      = 10
	symbols      = 65
	clickColumns = 26
)

func writeData(folder string, size sizes) error {
	random := rand.NewChaCha8([32]byte{})
	files := map[string][]byte{
		"digits/train-images-idx3-ubyte":   pixels(random, size.Examples, 28, 28),
		"digits/train-labels-idx1-ubyte":   labels(size.Examples),
		"pictures/train-images-idx3-ubyte": pixels(random, size.Examples, size.PictureSide, size.PictureSide, 3),
		"pictures/train-labels-idx1-ubyte": labels(size.Examples),
		"text.txt":                         text(rand.New(random), 10*size.Examples),
		"clicks.csv":                       clicks(rand.New(random), size),
	}
	for name, contents := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, contents, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// idx returns an IDX file of zero bytes, and the part of it that holds them.
func idx(shape ...int) (file, values []byte) {
	const unsignedBytes = 8
	header := []byte{0, 0, unsignedBytes, byte(len(shape))}
	count := 1
	for _, size := range shape {
		header = binary.BigEndian.AppendUint32(header, uint32(size))
		count *= size
	}
	file = append(header, make([]byte, count)...)
	return file, file[len(header):]
}

func pixels(random *rand.ChaCha8, shape ...int) []byte {
	file, values := idx(shape...)
	_, _ = random.Read(values) // It never fails.
	return file
}

func labels(count int) []byte {
	file, values := idx(count)
	for i := range values {
		values[i] = byte(i % classes)
	}
	return file
}

func text(random *rand.Rand, length int) []byte {
	characters := make([]byte, length)
	for i := range characters {
		characters[i] = '0' + byte(random.IntN(symbols))
	}
	return characters
}

// clicks returns a CSV file, in which an id's chance is about one over its rank.
func clicks(random *rand.Rand, size sizes) []byte {
	var file bytes.Buffer
	for column := range clickColumns {
		fmt.Fprintf(&file, "c%d,", column)
	}
	file.WriteString("click\n")
	for range size.Examples {
		for range clickColumns {
			fmt.Fprintf(&file, "%d,", int(math.Pow(float64(size.IDsInColumn), random.Float64())))
		}
		fmt.Fprintln(&file, random.IntN(2))
	}
	return file.Bytes()
}
