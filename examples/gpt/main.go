// Command gpt trains a character-level GPT on a text file, and writes samples from it. Its
// defaults are nanoGPT's recipe for a CPU. It has all of trainer's flags, so it also runs as a cluster.
//
//	gpt --train input.txt --save gpt.safetensors
//	gpt sample --train input.txt --weights gpt.safetensors --prompt ROMEO:
package main

import (
	"fmt"
	"math"

	"github.com/urfave/cli/v2"
	"gorgonia.org/gorgonia"

	"github.com/trainer/trainer/dist"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/engine/nn"
	"github.com/trainer/trainer/engine/optim"
)

const (
	window = 64 // The model sees this many characters at once.
	width  = 128
	heads  = 4
	depth  = 4
	sigma  = 0.02 // The weights start with this standard deviation.
)

// model guesses each character of a window from those before it. Its variables have the
// names of those in scripts/peers/torch_gpt.py, so that PyTorch can load them.
func model(symbols int) engine.Model {
	return func(net *nn.Net, characters, next *gorgonia.Node) (logits, loss *gorgonia.Node, err error) {
		net = net.WithoutBias().WithInit(nn.Normal(sigma))
		table := net.Parameter("symbols", symbols, width)
		x := net.Add(net.Lookup(characters, table), net.Parameter("places", window, width))
		for i := range depth {
			x = block(net.Scope(fmt.Sprint("body.", i)))(x)
		}
		x = net.Scope(fmt.Sprint("body.", depth)).LayerNorm()(x)
		logits = net.Linear(x, table) // The output is tied to the embedding.
		return logits, net.CrossEntropy(logits, next), nil
	}
}

// block is one layer of the transformer.
func block(net *nn.Net) nn.Layer {
	// The last weights of each branch start smaller, since all the branches add up.
	small := net.WithInit(nn.Normal(sigma / math.Sqrt(2*depth)))
	attention := net.Residual(
		net.Scope("qkv.0").LayerNorm(),
		net.Scope("qkv.1").Dense(3*width),
		net.Attention(heads, nn.Causal),
		small.Scope("mix").Dense(width))
	feedForward := net.Residual(
		net.Scope("feed.0").LayerNorm(),
		net.Scope("feed.1").Dense(4*width),
		net.GELU,
		small.Scope("feed.3").Dense(width))
	return nn.Sequence(attention, feedForward)
}

var recipe = map[string]string{
	"steps":         "2000",
	"batch-size":    "12",
	"optimizer":     "adamw",
	"learning-rate": "0.001",
	"weight-decay":  "0.1",
	"schedule":      "cosine",
	"warmup-steps":  "100",
	"clip-norm":     "1",
}

func setUp(c *cli.Context, job *engine.Job) error {
	text, err := readText(c.String("train"))
	if err != nil {
		return err
	}
	job.Model = model(len(text.alphabet))

	// The rest of the recipe depends on other flags.
	if job.Optimizer.Rule == optim.AdamW && !c.IsSet("betas") {
		job.Optimizer.Betas = [2]float64{0.9, 0.99}
	}
	if job.Optimizer.Schedule == optim.Cosine && !c.IsSet("min-learning-rate") {
		job.Optimizer.MinLearningRate = job.Optimizer.LearningRate / 10
	}
	if job.Optimizer.Schedule == optim.OneCycle && !c.IsSet("warmup-steps") {
		job.Optimizer.WarmupSteps = 0
	}
	norms := []string{"*.qkv.0.weight", "*.feed.0.weight", fmt.Sprint("body.", depth, ".weight")}
	job.Groups = []optim.Group{{Variables: norms, WeightDecay: 0}}

	job.Data, err = text.split()
	return err
}

var trainFlag = &cli.StringFlag{Name: "train", Usage: "the text `FILE` to learn from"}

func main() {
	dist.Main(dist.Program{
		Usage:    "train a character-level GPT on a text file",
		Flags:    []cli.Flag{trainFlag},
		Defaults: recipe,
		Commands: []*cli.Command{sampleCommand},
		Setup:    setUp,
	})
}
