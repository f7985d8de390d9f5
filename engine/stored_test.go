package engine

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	G "gorgonia.org/gorgonia"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/support/testprocess"
)

// editMetadata rewrites the metadata of a safetensors file.
func editMetadata(t *testing.T, path string, edit func(metadata map[string]string)) {
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	end := 8 + binary.LittleEndian.Uint64(raw)
	var header map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(raw[8:end], &header))
	var metadata map[string]string
	require.NoError(t, json.Unmarshal(header["__metadata__"], &metadata))
	edit(metadata)
	header["__metadata__"], err = json.Marshal(metadata)
	require.NoError(t, err)
	encoded, err := json.Marshal(header)
	require.NoError(t, err)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(encoded)))
	require.NoError(t, os.WriteFile(path, slices.Concat(length, encoded, raw[end:]), 0o666))
}

func TestWhatAStoredModelDoesNotUnderstandIsRefusedByName(t *testing.T) {
	model := train(t, smallJob(t)).Model
	path := filepath.Join(t.TempDir(), "model")
	replace := func(old, with string) func(map[string]string) {
		return func(metadata map[string]string) {
			require.Contains(t, metadata["trainer.model"], old)
			metadata["trainer.model"] = strings.Replace(metadata["trainer.model"], old, with, 1)
		}
	}
	for name, edit := range map[string]func(map[string]string){
		"dtype":          replace(`"matmul"`, `"matmul","dtype":"bf16"`),
		"clipped":        replace(`"matmul"`, `"matmul","clipped":true`),
		"einsum":         replace(`"matmul"`, `"einsum"`),
		"quantised":      replace(`"weights":[{`, `"weights":[{"quantised":true,`),
		"outputs":        replace(`"steps":`, `"outputs":[1],"steps":`),
		"trainer.shards": func(metadata map[string]string) { metadata["trainer.shards"] = "2" },
		"vocabulary":     func(metadata map[string]string) { metadata["trainer.data"] = `{"vocabulary":["a"]}` },
	} {
		require.NoError(t, model.Save(path))
		editMetadata(t, path, edit)
		_, err := Load(path, nil)
		require.ErrorContains(t, err, name)
	}

	// Other tools may add keys of their own.
	require.NoError(t, model.Save(path))
	editMetadata(t, path, func(metadata map[string]string) { metadata["format"] = "pt" })
	_, err := Load(path, nil)
	require.NoError(t, err)
}

func TestASmallFileCannotDemandAHugeBatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	require.NoError(t, train(t, smallJob(t)).Model.Save(path))
	editMetadata(t, path, func(metadata map[string]string) {
		metadata["trainer.model"] = strings.Replace(metadata["trainer.model"], `"steps":`, `"batch":3000000,"steps":`, 1)
	})
	model, err := Load(path, nil)
	require.NoError(t, err)
	inputs, _, _ := points(t, 2)
	_, err = model.Predict(t.Context(), inputs)
	require.ErrorContains(t, err, "works only on batches of 3000000 examples")
}

func TestOtherFormatsAreNamed(t *testing.T) {
	dir := t.TempDir()
	onnx, torch := filepath.Join(dir, "model.onnx"), filepath.Join(dir, "model.pt")
	require.NoError(t, train(t, smallJob(t)).Model.ExportONNX(onnx))
	require.NoError(t, os.WriteFile(torch, []byte("PK\x03\x04\x00\x00\x08\x08\x00\x00 and so on"), 0o666))
	_, err := Load(onnx, nil)
	require.ErrorContains(t, err, "an ONNX model")
	_, err = Load(torch, nil)
	require.ErrorContains(t, err, "safetensors.torch.save_file")
}

func TestAModelWhoseConstantsWouldOverflowTheHeaderIsSavedAndResumed(t *testing.T) {
	testprocess.Heavy(t)
	if testing.Short() {
		t.Skip("skipped by -short")
	}
	const width = 4400 // 19 million frozen values are over 100 MB as base64
	j := smallJob(t)
	j.Model = func(net *nn.Net, x, y *G.Node) (*G.Node, *G.Node, error) {
		head := randomMatrix(x, "head", width, 3)
		net.Use(x, y, head)
		hidden := G.Must(G.Mul(G.Must(G.Mul(x, randomMatrix(x, "a", 5, width))), randomMatrix(x, "b", width, width)))
		output := G.Must(G.Mul(G.Must(G.Tanh(hidden)), head))
		return output, net.CrossEntropy(output, y), nil
	}
	j.Steps, j.Checkpoints.Dir = 1, t.TempDir()
	train(t, j)
	j.Steps, j.Save = 2, filepath.Join(t.TempDir(), "model")
	resumed := train(t, j)
	require.EqualValues(t, 1, resumed.LocalSteps)

	loaded, err := Load(j.Save, nil)
	require.NoError(t, err)
	require.Equal(t, "2", loaded.Metadata()["trainer.version"])
	require.Equal(t, resumed.Model.Weights(), loaded.Weights())
}

func TestAnOrdinaryModelKeepsTheFirstFormat(t *testing.T) {
	j := smallJob(t)
	j.Save = filepath.Join(t.TempDir(), "model")
	train(t, j)
	file, err := weights.Read(j.Save)
	require.NoError(t, err)
	require.Equal(t, "1", file.Metadata["trainer.version"])
}

func TestOneChangedLabelStopsAResume(t *testing.T) {
	inputs, labels, data := points(t, 10_000)
	j := smallJob(t)
	j.Data.Train, j.Checkpoints.Dir = data, t.TempDir()
	train(t, j)

	labels = slices.Clone(labels)
	labels[1] = (labels[1] + 1) % 3
	changed, err := datasets.FromLabels(inputs, labels, 3)
	require.NoError(t, err)
	j.Data.Train, j.Steps = changed, 30
	_, err = Train(t.Context(), j)
	require.ErrorContains(t, err, "checksum of the whole data")
	require.ErrorContains(t, err, "--init "+j.Checkpoints.Dir)

	// The remedy works.
	j.Init, j.Checkpoints.Dir = j.Checkpoints.Dir, t.TempDir()
	require.EqualValues(t, 30, train(t, j).LocalSteps)
}
