package datasets

import (
	"context"
	"io/fs"

	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile/idx"
)

// ReadIDX reads train-images-idx3-ubyte, train-labels-idx1-ubyte and, if they are
// there, their t10k- counterparts, from a folder such as os.DirFS("data"). It takes
// the names and arrangements that docs/data.md lists, gzipped or not. Inputs are
// [1, height, width] with pixels divided by 255, and labels are one-hot.
func ReadIDX(dir fs.FS) (Data, error) {
	parts, err := idx.Find(dir, "")
	if err != nil {
		return Data{}, err
	}
	c, err := corpus.Load(context.Background(), parts, corpus.Options{})
	if err != nil {
		return Data{}, err
	}
	data := Data{Train: set{c.Train}}
	if c.Test != nil {
		data.Test = set{c.Test}
	}
	return data, nil
}

type set struct{ *corpus.Set }

func (s set) Shape() Shape {
	return Shape{Input: s.Schema().Input, Target: []int{len(s.Schema().Classes)}, OneHot: true}
}
