package commands

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/formats/schema"
	"github.com/trainer/trainer/internal/reports/assess"
)

// loadModel reads --weights, once it has checked that the named flags' files would not replace them.
func loadModel(r *flags.Reader, outputFlags ...string) (*engine.Trained, error) {
	path := weightsFlag.Get(r)
	if path == "" {
		r.Fail("%s needs --weights FILE", r.Context.Command.Name)
	}
	files := []string{path}
	entries, _ := os.ReadDir(path) // it has none unless it is a folder of checkpoints
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".safetensors" {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	refuseOverwriting(r, files, outputFlags...)
	if r.Err != nil {
		return nil, r.Err
	}
	return engine.Load(path, nil)
}

// loadDescribed is loadModel for a model that must describe its inputs and its outputs.
func loadDescribed(r *flags.Reader, outputFlags ...string) (*engine.Trained, *schema.Schema, error) {
	model, err := loadModel(r, outputFlags...)
	if err != nil {
		return nil, nil, err
	}
	described, err := assess.Description(model)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot use %s: %w", weightsFlag.Get(r), err)
	}
	return model, described, nil
}
