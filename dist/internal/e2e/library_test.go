//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func TestLeNet5TrainsOnAClusterAndExports(t *testing.T) {
	fullSize(t)
	t.Parallel()
	job := "--model lenet5 --cuda -1 --batch-size 16 --replicas 2 --steps 60 --optimizer adam --learning-rate 0.003 --data-dir " + smallData
	saved, path, exported, want := scratch(t, "weights"), scratch(t, "report"), scratch(t, "exported"), scratch(t, "want")
	start(t, "launch --ps 2 --workers 2", job, "--save", saved, "--report", path).exits(0)
	require.Greater(t, readReport(t, path).TestAccuracy, 0.7)
	requireSameFile(t, alone(t, job, "--threads 2"), saved)

	start(t, "export --weights", saved, "--onnx", exported).exits(0)
	model, err := engine.Load(saved, nil)
	require.NoError(t, err)
	require.Equal(t, []int{120, 400}, []int(model.Weights()["layers.2.weight"].Shape()))
	require.NoError(t, model.ExportONNX(want))
	requireSameFile(t, want, exported)

	start(t, "export --weights", saved).fails(2, "--onnx")
	start(t, "export --weights", saved, "--onnx", saved).fails(2, "overwrite")
	start(t, "export --weights", exported, "--onnx", want).fails(1, "not a whole safetensors file")
	start(t, "export --weights", root+"/engine/testdata/golden/tanh_adam.safetensors", "--onnx", want).fails(1, "does not describe its model")
}

// example builds one as a user would, in a module of their own.
func example(t *testing.T, name string) func(args ...string) *process {
	fullSize(t)
	t.Parallel()
	dir := filepath.Dir(scratch(t, name))
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	const module = "github.com/trainer/trainer"
	for file, contents := range map[string][]byte{
		"main.go": read(t, filepath.Join(root, "examples", name, "main.go")),
		"go.sum":  read(t, root+"/go.sum"),
		// Starting from our requirements spares the test the network.
		"go.mod": []byte(strings.Replace(string(read(t, root+"/go.mod")), module, "example.com/mine", 1) +
			"\nrequire " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(checkout) + "\n"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), contents, 0o666))
	}
	output, err := exec.Command("go", "build", "-C", dir, "-o", "mine").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return func(args ...string) *process {
		cmd := exec.Command(filepath.Join(dir, "mine"), strings.Fields(strings.Join(args, " "))...)
		cmd.Dir = dir
		return startCommand(t, cmd).exits(0)
	}
}

func TestTheCNNExampleRunsAsAClusterFromAnotherModule(t *testing.T) {
	testprocess.Heavy(t)
	path := scratch(t, "report")
	p := example(t, "cnn")("launch --ps 2 --workers 2 --sync --optimizer adam --learning-rate 0.003 --batch-size 16 --steps 200 --data-dir", smallData, "--report", path)
	require.Greater(t, readReport(t, path).TestAccuracy, 0.85)
	require.Contains(t, p.stdout.String(), "[worker 1] step: 1,")
}

func TestTheStockExample(t *testing.T) {
	path := scratch(t, "report")
	run := example(t, "stock")
	help := run("--help").stdout.String()
	require.Contains(t, help, "\n  mine --job ps                             run one node\n")
	require.NotRegexp(t, `\b(eval|predict|export) `, help)
	run("launch --workers 2 --learning-rate 0.1 --steps 500 --report", path)
	require.Greater(t, readReport(t, path).TestAccuracy, 0.88)
}

func TestTheRegressionExample(t *testing.T) {
	require.Equal(t, "test error 0.000; sin(1.5) x 0.8 is about 0.8\n", example(t, "regression")().stdout.String())
}

func TestTheTableExampleHasTheCommandsReadersAndCommands(t *testing.T) {
	testprocess.Heavy(t)
	run := example(t, "table")
	_, table, _ := strings.Cut(tableJob(t), "--train ")
	saved, report := scratch(t, "weights"), scratch(t, "report")
	run("--label-column price --validation-size 0.2 --steps 100 --patience 2 --eval-every 20 --optimizer adam --train", table,
		"--save", saved, "--report", report)
	require.InDelta(t, 0.6, readTableReport(t, report).ValidationRMSE, 0.25)
	require.Regexp(t, `^RMSE: 0\.\d+\nMAE: 0\.\d+\nR²: 0\.\d+\nexamples: 401\n$`, run("eval --weights", saved, "--test", table).stdout.String())
	require.Regexp(t, `^file,row,prediction\n`, run("predict --weights", saved, table).stdout.String())
	run("export --weights", saved, "--onnx", scratch(t, "onnx"))
}
