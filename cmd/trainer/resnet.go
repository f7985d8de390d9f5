package main

import (
	"strconv"

	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/engine/nn"
)

// This is He et al.'s ResNet-20 for CIFAR-10. Its variables have the names that PyTorch gives
// those of scripts/peers/torch_resnet.py, which are places in nested Sequentials.

// resNetWidths has the channels of each residual block.
var resNetWidths = []int{16, 16, 16, 32, 32, 32, 64, 64, 64}

// resNetHead is the name of the last layer, which comes after the stem, its ReLU, the blocks,
// the pooling and the flattening.
const resNetHead = "13"

// resNet returns the whole network but its last layer.
func resNet(net *nn.Net, activate nn.Layer) nn.Layer {
	channels := resNetWidths[0]
	layers := []nn.Layer{normalizedConv(net.Scope("0"), channels, 1), activate}
	for _, width := range resNetWidths {
		layers = append(layers, residualBlock(net.Scope(strconv.Itoa(len(layers))), channels, width, activate))
		channels = width
	}
	return nn.Sequence(append(layers, net.GlobalAveragePool2D)...)
}

func normalizedConv(net *nn.Net, filters, stride int) nn.Layer {
	conv := net.Scope("0").WithoutBias().WithInit(nn.KaimingNormal).Conv2D(filters, 3, stride, 1)
	return nn.Sequence(conv, net.Scope("1").BatchNorm())
}

// residualBlock halves the picture if it adds channels. Its shortcut then takes every other
// pixel, and has zeros in the new channels.
func residualBlock(net *nn.Net, inputs, outputs int, activate nn.Layer) nn.Layer {
	stride := 1
	shortcut := nn.Sequence()
	if outputs > inputs {
		stride = 2
		shortcut = nn.Sequence(net.AveragePool2D(1, stride), net.Pad(1, 0, outputs-inputs))
	}
	branch := nn.Sequence(
		normalizedConv(net.Scope("branch.0"), outputs, stride),
		activate,
		normalizedConv(net.Scope("branch.2"), outputs, 1))
	return func(x *gorgonia.Node) *gorgonia.Node { return activate(net.Add(branch(x), shortcut(x))) }
}
