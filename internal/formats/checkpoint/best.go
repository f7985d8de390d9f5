package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/training"
)

// bestName is the checkpoint of the step that has scored best. A job never resumes from it.
const bestName = "best.safetensors"

// SaveBest replaces the folder's best checkpoint.
func (f *Folder) SaveBest(state *training.State) error {
	return encode(f.model, f.data, state).Write(filepath.Join(f.dir, bestName))
}

// Best returns the best checkpoint of the run that is being resumed, or nil if it has none.
func (f *Folder) Best(resumed *training.State) (*training.State, error) {
	path := filepath.Join(f.dir, bestName)
	file, err := weights.Read(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && file.Metadata[runKey] != resumed.Run {
		return nil, nil
	}
	var state *training.State
	if err == nil {
		state, err = decode(file, f.model.Weights, resumed.Spec)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the best weights so far, in %s: %w; remove the file to go on without them", path, err)
	}
	return state, nil
}
