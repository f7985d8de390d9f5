//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/datasets"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/device/testdevice"
	"github.com/trainer/trainer/internal/support/testpeer"
)

// writeStripes writes noisy pictures whose class says whether their stripes run across or down.
func (d desk) writeStripes(name string, height, width, channels int) {
	const examples = 32
	random := rand.New(rand.NewPCG(1, 2))
	members := map[string][]byte{}
	for _, split := range []string{"train", "test"} {
		var pixels, labels []uint8
		for example := range examples {
			labels = append(labels, uint8(example%2))
			for i := range height * width * channels {
				place := []int{i / channels / width, i / channels % width}[example%2]
				pixels = append(pixels, uint8(place%2*150+random.IntN(100)))
			}
		}
		shape := fmt.Sprintf("(%d, %d, %d, %d)", examples, height, width, channels)
		members["x_"+split+".npy"] = datafiletest.NPY("|u1", "False", shape, pixels)
		members["y_"+split+".npy"] = datafiletest.NPY("|u1", "False", fmt.Sprintf("(%d,)", examples), labels)
	}
	d.write(name, datafiletest.NPZ(members))
}

func TestAResNetLearnsGreyPicturesOfAnOddSize(t *testing.T) {
	d := newDesk(t)
	d.fullSize()
	d.writeStripes("stripes.npz", 7, 10, 1)
	r := d.train("--train stripes.npz --model resnet20 --augment flip,shift --batch-size 8 --steps 50 --momentum 0.9 --save model")
	require.GreaterOrEqual(t, *r.TestAccuracy, 0.9)
	require.Equal(t, *r.TestAccuracy, d.eval("--weights model --test stripes.npz").Accuracy)

	_, log := d.run("--train stripes.npz --auto --init model --batch-size 2 --steps 1")
	require.Contains(t, log, "--model resnet20")
}

func TestMistakesWithAResNetOrAugmentation(t *testing.T) {
	d := newDesk(t)
	d.write("rows.csv", []byte("label,size\na,1.5\nb,2.5\n"))
	for _, c := range []struct {
		flags   string
		status  int
		message string
	}{
		{"--model resnet20", 2, "--model resnet20 is for images"},
		{"--model resnet20 --hidden 10", 2, "--model resnet20 has none"},
		{"--augment rotate", 2, "--augment"},
		{"--augment flip", 1, "is for pictures"},
	} {
		_, stderr := d.exits(c.status, "--train rows.csv --batch-size 2", c.flags)
		require.Contains(t, stderr, c.message)
	}
}

func TestAResNetTakesNoMoreMemoryThanInPyTorch(t *testing.T) {
	const pyTorchBytes = 203_121_304 // This is from scripts/peers/torch_memory.py.
	data, err := datasets.FromLabels(tensor.New(tensor.WithShape(1, 3, 32, 32), tensor.Of(tensor.Float32)), []int{0}, 10)
	require.NoError(t, err)
	var ruler testdevice.Ruler
	_, err = engine.Train(t.Context(), engine.Job{
		Model:     network{residual: true, activation: (*nn.Net).ReLU}.build,
		Data:      datasets.Data{Train: data},
		Optimizer: optim.Optimizer{LearningRate: 0.1, Momentum: 0.9},
		BatchSize: 128,
		Steps:     1,
		Device:    &ruler,
	})
	require.ErrorIs(t, err, testdevice.ErrMeasured)
	t.Log("bytes:", ruler.Bytes)
	require.LessOrEqual(t, ruler.Bytes, pyTorchBytes)
}

func TestOnnxruntimeAndPyTorchReproduceTheResNet(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	d := newDesk(t)
	const examples, classes = 20, 10
	random := rand.New(rand.NewPCG(1, 2))
	pixels, labels := make([]float32, examples*3*12*12), make([]uint8, examples)
	for i := range pixels {
		pixels[i] = random.Float32()
		labels[i%examples] = uint8(i % classes)
	}
	d.write("noise.npz", datafiletest.NPZ(map[string][]byte{
		"x_train.npy": datafiletest.NPY("<f4", "False", "(20, 12, 12, 3)", pixels),
		"y_train.npy": datafiletest.NPY("|u1", "False", "(20,)", labels),
	}))
	d.run("--train noise.npz --model resnet20 --batch-size 8 --steps 20 --save resnet20.safetensors")
	d.run("export --weights resnet20.safetensors --onnx resnet20.onnx")
	model, err := engine.Load(d.path("resnet20.safetensors"), nil)
	require.NoError(t, err)
	input := tensor.New(tensor.WithShape(examples, 3, 12, 12), tensor.WithBacking(pixels))
	outputs, err := model.Predict(t.Context(), input)
	require.NoError(t, err)
	testpeer.CheckExport(t, *python, d.path("resnet20.safetensors"), "input", input, outputs)
}
