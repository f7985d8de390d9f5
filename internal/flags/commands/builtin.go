package commands

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/download"
)

// The values of --dataset.
const (
	mnistName   = "mnist"
	fashionName = "fashion-mnist"
)

// A parsedSource is a source that still has the examples as they were read from its files.
type parsedSource interface {
	Examples() *datafile.Examples
}

func (p Program) builtInMNIST() (datafile.Parts, error) {
	data, err := p.MNIST()
	if err != nil {
		return datafile.Parts{}, err
	}
	return datafile.Parts{Train: builtInPart(data.Train), Test: builtInPart(data.Test)}, nil
}

func builtInPart(source datasets.Source) datafile.Part {
	return func(context.Context, datafile.Options) (*datafile.Examples, error) {
		examples := source.(parsedSource).Examples()
		examples.Name = "the built-in MNIST"
		examples.Files = nil
		return examples, nil
	}
}

// Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando, under
// the MIT licence.
var (
	fashion = download.Set{
		Mirrors: []string{
			"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
			"https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
		},
		Patience: 30 * time.Second,
		Files: []download.File{{
			Name:      "train-images-idx3-ubyte.gz",
			Published: "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
			Unpacked:  "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
		}, {
			Name:      "train-labels-idx1-ubyte.gz",
			Published: "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
			Unpacked:  "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
		}, {
			Name:      "t10k-images-idx3-ubyte.gz",
			Published: "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
			Unpacked:  "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
		}, {
			Name:      "t10k-labels-idx1-ubyte.gz",
			Published: "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
			Unpacked:  "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
		}},
	}
	// garments names its classes, in the order of their labels.
	garments = []string{
		"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
		"Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
	}
)

// fashionMNIST downloads the files from those mirrors, or if nil from the usual ones.
func fashionMNIST(ctx context.Context, mirrors []string) (datafile.Parts, error) {
	parts, err := fetchFashion(ctx, mirrors)
	if err != nil {
		return datafile.Parts{}, fmt.Errorf("--dataset %s: %w", fashionName, err)
	}
	return parts.Then(nameGarments), nil
}

func fetchFashion(ctx context.Context, mirrors []string) (datafile.Parts, error) {
	set := fashion
	if mirrors != nil {
		set.Mirrors = mirrors
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return datafile.Parts{}, err
	}
	dir := filepath.Join(cache, "trainer", fashionName)
	if err := set.Fetch(ctx, dir); err != nil {
		return datafile.Parts{}, err
	}
	return datafile.Open(dir)
}

func nameGarments(examples *datafile.Examples, err error) (*datafile.Examples, error) {
	if err != nil {
		return nil, err
	}
	examples.Names = map[string]string{}
	for label, name := range garments {
		examples.Names[strconv.Itoa(label)] = name
	}
	return examples, nil
}
