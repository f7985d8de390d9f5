//go:build unix

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

func TestAFileOfTorchSaveIsNamedWithItsRemedy(t *testing.T) {
	d := newDesk(t)
	d.write("rows.csv", []byte("label,size\na,1.5\nb,2.5\n"))
	d.write("new.pt", datafiletest.NPZ(map[string][]byte{"model/data.pkl": nil}))
	d.write("old.pt", []byte("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."))
	for _, file := range []string{"new.pt", "old.pt"} {
		_, stderr := d.exits(1, "--train rows.csv --batch-size 2 --init", file)
		require.Regexp(t, file+`.*torch\.save wrote.*safetensors\.torch\.save_file`, stderr)
	}
}
