package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/device/testdevice"
	"github.com/trainer/trainer/internal/support/testpeer"
	"github.com/trainer/trainer/internal/support/testprocess"
)

var python = flag.String("python", "", "a Python with pytorch, safetensors and onnxruntime")

// The tests run their own binary as the command.
const asCommand = "TEST_AS_GPT"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

const phrase = "naïve☃ gpt\n"

// newFolder returns a folder whose input.txt repeats the phrase.
func newFolder(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "input.txt"), []byte(strings.Repeat(phrase, 100)), 0o666))
	return dir
}

func run(t *testing.T, dir string, status int, args string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, strings.Fields(args)...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), asCommand+"=1", "TRAINER_CUDA=-1", "TRAINER_THREADS=1")
	testprocess.Tie(cmd)
	output, _ := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

func TestItLearnsOnTwoWorkersAndWritesWhatItLearned(t *testing.T) {
	testprocess.Heavy(t)
	dir := newFolder(t)
	log := run(t, dir, 0, "launch --ps 1 --workers 2 --local-steps 5 --steps 6 --warmup-steps 1 --batch-size 1 --train input.txt --save gpt")
	found := regexp.MustCompile(`validation_loss=(\S+)`).FindStringSubmatch(log)
	require.NotNil(t, found, log)
	loss, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	require.Less(t, loss, 0.5)

	const sample = "sample --train input.txt --weights gpt --temperature 0 --length 73 --prompt "
	require.Equal(t, strings.Repeat(phrase, 7)+"\n", run(t, dir, 0, sample+"naïv"))
	require.Contains(t, run(t, dir, 1, sample+"x"), `does not have the character "x"`)
}

func TestWindowsFilesGiveTheSameText(t *testing.T) {
	path := filepath.Join(newFolder(t), "input.txt")
	want, err := readText(path)
	require.NoError(t, err)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Repeat(strings.ReplaceAll(phrase, "\n", "\r\n"), 100))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(saved), 0o666))
	got, err := readText(path)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestTheRecipeGivesWayToOtherFlags(t *testing.T) {
	run(t, newFolder(t), 0, "--train input.txt --steps 1 --batch-size 1 --freeze body.* --schedule one-cycle")
}

func TestHelpShowsTheRecipe(t *testing.T) {
	require.Regexp(t, `--batch-size[^-]*default:\s+12\b`, run(t, t.TempDir(), 0, "--help"))
}

func TestValidationCoversTheLastTenth(t *testing.T) {
	data, err := text{alphabet: []string{"a", "b"}, codes: make([]int32, 10*(2*window+1))}.split()
	require.NoError(t, err)
	require.Equal(t, 2, data.Validation.Len())
	require.Equal(t, 9*(2*window+1)-window, data.Train.Len())

	_, err = text{alphabet: []string{"a", "b"}, codes: make([]int32, 10*window)}.split()
	require.ErrorContains(t, err, "needs at least 650")
}

func TestBytesThatAreNotUTF8StayApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "latin1.txt")
	require.NoError(t, os.WriteFile(path, []byte("a\xe9a\xe8a"), 0o666))
	got, err := readText(path)
	require.NoError(t, err)
	require.Equal(t, text{alphabet: []string{"a", "\xe8", "\xe9"}, codes: []int32{0, 2, 0, 1, 0}}, got)
}

func TestItTakesNoMoreMemoryThanInPyTorch(t *testing.T) {
	const pyTorchBytes = 37_181_652 // This is from scripts/peers/torch_memory.py.
	const symbols = 65
	data, err := text{alphabet: make([]string, symbols), codes: make([]int32, 1000)}.split()
	require.NoError(t, err)
	var ruler testdevice.Ruler
	_, err = engine.Train(t.Context(), engine.Job{
		Model:     model(symbols),
		Data:      data,
		Optimizer: optim.Optimizer{Rule: optim.AdamW, LearningRate: 0.001, ClipNorm: 1},
		Groups:    []optim.Group{{Variables: []string{"*.0.weight"}}},
		BatchSize: 12,
		Steps:     1,
		Device:    &ruler,
	})
	require.ErrorIs(t, err, testdevice.ErrMeasured)
	t.Log("bytes:", ruler.Bytes)
	require.LessOrEqual(t, ruler.Bytes, pyTorchBytes)
}

func TestOnnxruntimeAndPyTorchReproduceTheGPT(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	dir := newFolder(t)
	run(t, dir, 0, "--steps 10 --warmup-steps 1 --batch-size 2 --train input.txt --save gpt.safetensors")
	weights := filepath.Join(dir, "gpt.safetensors")
	gpt, err := engine.Load(weights, nil)
	require.NoError(t, err)
	require.NoError(t, gpt.ExportONNX(filepath.Join(dir, "gpt.onnx")))
	learned, err := readText(filepath.Join(dir, "input.txt"))
	require.NoError(t, err)
	input := tensor.New(tensor.WithShape(3, window), tensor.WithBacking(learned.codes[:3*window]))
	logits, err := gpt.Predict(t.Context(), input)
	require.NoError(t, err)
	testpeer.CheckExport(t, *python, weights, "characters", input, logits)
}
