package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/urfave/cli/v2"
	"gorgonia.org/tensor"

	"github.com/trainer/trainer/engine"
)

var sampleCommand = &cli.Command{
	Name:      "sample",
	Usage:     "write text from saved weights",
	UsageText: "gpt sample --train input.txt --weights gpt.safetensors",
	Flags: []cli.Flag{
		&cli.StringFlag{Name: "train", Usage: "the text `FILE` that the model learned from, for its alphabet"},
		&cli.StringFlag{Name: "weights", Usage: "the `FILE` that --save wrote, or a folder of checkpoints", Required: true},
		&cli.StringFlag{Name: "prompt", Usage: "the `TEXT` to go on from (default: the file's first character)"},
		&cli.IntFlag{Name: "length", Value: 500, Usage: "write `N` characters"},
		&cli.Float64Flag{Name: "temperature", Value: 0.8, Usage: "a higher `T` gives more surprises, and 0 gives none"},
		&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "`N` decides the random choices"},
	},
	Action: sample,
}

func sample(c *cli.Context) error {
	temperature := c.Float64("temperature")
	if !(temperature >= 0) || c.Int("length") < 0 {
		return errors.New("--temperature and --length must be at least 0")
	}
	text, err := readText(c.String("train"))
	if err != nil {
		return err
	}
	gpt, err := engine.Load(c.String("weights"), nil)
	if err != nil {
		return err
	}
	symbols := len(text.alphabet)
	if table := gpt.Weights()["symbols"]; table == nil || table.Shape()[0] != symbols {
		return fmt.Errorf("the weights are not those of a GPT for this text, which has %d kinds of character", symbols)
	}
	codes, err := text.encode(c.String("prompt"))
	if err != nil {
		return err
	}
	if len(codes) == 0 {
		codes = append(codes, text.codes[0])
	}
	for _, code := range codes {
		fmt.Print(text.alphabet[code])
	}

	random := rand.New(rand.NewPCG(c.Uint64("seed"), 0))
	for range c.Int("length") {
		// A short prompt leaves zeros at the window's end, which the causal mask hides from it.
		recent := make([]int32, window)
		count := copy(recent, codes[max(0, len(codes)-window):])
		logits, err := gpt.Predict(c.Context, tensor.New(tensor.WithShape(1, window), tensor.WithBacking(recent)))
		if err != nil {
			return err
		}
		code := draw(logits.Float32s()[(count-1)*symbols:][:symbols], temperature, random)
		codes = append(codes, code)
		fmt.Print(text.alphabet[code])
	}
	fmt.Println()
	return gpt.Close()
}

// draw chooses by the softmax of logits/temperature. Adding Gumbel noise and taking the largest does that.
func draw(logits []float32, temperature float64, random *rand.Rand) int32 {
	chosen, best := 0, math.Inf(-1)
	for code, logit := range logits {
		noisy := float64(logit) - temperature*math.Log(random.ExpFloat64())
		if noisy > best {
			chosen, best = code, noisy
		}
	}
	return int32(chosen)
}
