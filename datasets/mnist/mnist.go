// Package mnist is the MNIST database of handwritten digits, built in. Importing
// it adds 11 MB to a program.
//
// The data is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under
// the Creative Commons Attribution-ShareAlike 3.0 licence. The four files are
// the originals, unchanged.
package mnist

import (
	"embed"

	"github.com/trainer/trainer/datasets"
)

//go:embed *.gz
var files embed.FS

// Load returns the 60,000 training and 10,000 test images, each [1, 28, 28].
func Load() (datasets.Data, error) { return datasets.ReadIDX(files) }
