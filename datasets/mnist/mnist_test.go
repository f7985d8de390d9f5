package mnist

import (
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFilesAreTheOriginals(t *testing.T) {
	for name, sum := range map[string]string{
		"train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873", "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
		"t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3", "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
	} {
		data, err := files.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, sum, fmt.Sprintf("%x", md5.Sum(data)))
	}
}

func ExampleLoad() {
	data, err := Load()
	fmt.Println(data.Train.Len(), data.Test.Len(), data.Train.Shape().Input, err)
	// Output: 60000 10000 [1 28 28] <nil>
}
