//go:build unix

package e2e

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
	"github.com/trainer/trainer/internal/support/testprocess"
)

func TestAResNetWithAugmentationAndClippingSurvivesKills(t *testing.T) {
	testprocess.Heavy(t)
	t.Parallel()
	const examples = 30
	random := rand.New(rand.NewPCG(1, 2))
	pixels, labels := make([]uint8, examples*8*8*3), make([]uint8, examples)
	for i := range pixels {
		pixels[i] = uint8(random.Uint32())
	}
	for i := range labels {
		labels[i] = uint8(i % 3)
	}
	data := scratch(t, "pictures.npz")
	require.NoError(t, os.WriteFile(data, datafiletest.NPZ(map[string][]byte{
		"x_train.npy": datafiletest.NPY("|u1", "False", "(30, 8, 8, 3)", pixels),
		"y_train.npy": datafiletest.NPY("|u1", "False", "(30,)", labels),
	}), 0o666))
	job := "--cuda -1 --threads 1 --log-every 1 --model resnet20 --augment flip,shift --clip-norm 1 --momentum 0.9 " +
		"--batch-size 4 --replicas 2 --steps 16 --train " + data

	saved := scratch(t, "weights")
	c := newCluster(t, 2, 2)
	victims := []**process{&c.workers[1], &c.ps[1], &c.workers[0]}
	traps := []*trap{c.trap(pushed(1, -1, 4)), c.trap(pushed(0, -1, 14)), c.trap(pushed(0, -1, 24))}
	c.train(job, "--checkpoint-steps 5 --checkpoint-dir", scratch(t, "checkpoints"), "--save", saved)
	for i, victim := range victims {
		c.killAt(traps[i], victim)
	}
	c.exits(0)
	requireSameFile(t, alone(t, job), saved)
}
