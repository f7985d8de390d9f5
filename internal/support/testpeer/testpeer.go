// Package testpeer helps tests to compare a model with its twin in PyTorch.
package testpeer

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"
)

// CheckExport runs scripts/peers/check_export.py on the folder of a file NAME.safetensors, beside
// which lies NAME.onnx. onnxruntime and PyTorch must both give those outputs for the named input.
func CheckExport(t *testing.T, python, weights, inputName string, input, outputs *tensor.Dense) {
	given := map[string]any{"Shape": input.Shape()}
	if input.Dtype() == tensor.Int32 {
		given["Ints"] = input.Int32s()
	} else {
		given["Floats"] = input.Float32s()
	}
	description, err := json.Marshal(map[string]any{
		"Inputs":  map[string]any{inputName: given},
		"Outputs": outputs.Float32s(),
		"Batches": []int{1, input.Shape()[0]},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(strings.TrimSuffix(weights, ".safetensors")+".json", description, 0o666))

	_, here, _, _ := runtime.Caller(0)
	script := filepath.Join(filepath.Dir(here), "../../../scripts/peers/check_export.py")
	output, err := exec.CommandContext(t.Context(), python, "-B", script, filepath.Dir(weights)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `"onnxruntime": .*"PyTorch": `, string(output))
	t.Logf("largest differences: %s", output)
}
