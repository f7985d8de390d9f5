//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachMistakeGetsOneMessage(t *testing.T) {
	t.Parallel()
	damaged := func(change func(dir string) error) string {
		dir := scratch(t, "data")
		require.NoError(t, os.CopyFS(dir, os.DirFS(smallData)))
		require.NoError(t, change(dir))
		return "--data-dir " + dir
	}
	missing := damaged(func(dir string) error { return os.Remove(filepath.Join(dir, "t10k-labels-idx1-ubyte")) })
	truncated := damaged(func(dir string) error { return os.Truncate(filepath.Join(dir, "train-images-idx3-ubyte"), 9999) })
	busy, absent := freeAddress(), freeAddress()
	start(t, "--job ps --ps-hosts", busy).says("listening")
	other := alone(t, small(), "--steps 1 --hidden 17")

	for _, c := range []struct {
		args    string
		code    int
		message string
	}{
		{"--job cook", 2, `unknown job "cook"`},
		{"--job ps --index 1", 2, "index 1 is out of range: job ps has indexes 0 to 0"},
		{"--job worker --index 2 --worker-hosts a,b", 2, "index 2 is out of range"},
		{"--job worker --index -1", 2, "--index must be"},
		{"--job chief", 2, "--chief-host"},
		{"--index 1", 2, "--index needs --job"},
		{"--job ps --ps-hosts localhost", 2, `"localhost" is not host:port`},
		{"--job ps --tls-cert a", 2, "must be given together"},
		{"--job ps --ps-hosts " + busy, 1, busy + ".*address already in use"},
		{"--job ps --timeout 0.3 --stop-grace 0 --ps-hosts " + freeAddress(), 1, "without the chief"},
		{"--job worker --timeout 1s --ps-hosts " + absent, 1, "gave up after 1s on ps 0 at " + absent + ".*refused"},
		{"--stepz 3", 2, "stepz"},
		{"lunch", 2, `unknown command "lunch"`},
		{"--batch-size 0", 2, "--batch-size must be"},
		{"--steps -5", 2, "--steps must be"},
		{"--steps 5 --epochs 1", 2, "not both"},
		{"--hidden 10,0", 2, "--hidden must be"},
		{"--hidden -3", 2, "--hidden must be"},
		{"--threads 0", 2, "--threads must be"},
		{"--learning-rate 0", 2, "learning rate must be"},
		{"--learning-rate NaN", 2, "--learning-rate must be"},
		{"--loss hinge", 2, `unknown --loss "hinge"`},
		{"--image-size 32", 2, "the images are 28 by 28"},
		{"--cuda 0,1", 2, "--cuda must be"},
		{"--cuda 99", 1, "--cuda 99: .*(CPU build.*build-gpu.sh|no NVIDIA driver|no such device)"},
		{"--data-dir /no/such/folder", 1, "/no/such/folder"},
		{missing, 1, "t10k-labels-idx1-ubyte is missing"},
		{truncated, 1, "train-images-idx3-ubyte: the file is truncated"},
		{"--hidden 2000000000", 1, "too big for memory"},
		{"--hidden 40000" + strings.Repeat(",40000", 400), 1, "too big for memory: it needs .* is available"},
		{"--batch-size 2000000000", 1, "too big for memory"},
		{"--save /no/such/folder/weights", 1, "cannot write /no/such/folder/weights"},
		{"--report /no/such/folder/report", 1, "cannot write /no/such/folder/report"},
		{"--checkpoint-dir /dev/null/folder", 1, "cannot use checkpoint folder"},
		{"--init " + program, 1, "not a whole safetensors file"},
		{"--init " + other, 1, `layers.0.weight has shape \[17 784\], but the model needs \[16 784\]`},
	} {
		p := start(t, small(), c.args).fails(c.code, c.message)
		require.Empty(t, p.stdout.String(), "%s was not found before training", c.args)
		if strings.Contains(c.args, absent) {
			p.says("INFO waiting for ps 0 at " + absent)
		}
	}
	start(t, "launch --workers 0").fails(2, "--workers must be")
	start(t, "launch --workers 2 --batch-size 0").fails(2, "--batch-size must be")
	start(t, "launch", missing).exits(1).says("[worker 0] trainer: --data-dir")
}

func TestANodeThatDiffersIsRefusedAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, 1)
	running := c.trap(pushed(0, -1, 10))
	job := small() + " --steps 50"
	c.train(job).await(running)
	hosts := strings.Fields(c.hosts)[1]
	first, second, _ := strings.Cut(hosts, ",")
	otherData := scratch(t, "data")
	writeMNIST(otherData, 1999, 500)
	for change, message := range map[string]string{
		"--hidden 17":                        `the model differs: "dense\(17\) relu dense\(10\) .*" here, but "dense\(16\)`,
		"--activation tanh":                  "the model differs",
		"--data-dir " + otherData:            "the data differs",
		"--seed 2":                           `the seed differs: "2" here, but "1"`,
		"--batch-size 8":                     "the batch size differs",
		"--loss clipped":                     "the loss differs",
		"--optimizer adam":                   "the optimizer differs",
		"--learning-rate 0.1":                "the learning rate differs",
		"--schedule cosine":                  "the schedule differs",
		"--steps 51":                         "the last step differs",
		"--sync":                             "the mode differs",
		"--index 0 --seed 3":                 "the seed differs", // and it must not fence the chief
		"--ps-hosts " + second + "," + first: "the list of ps hosts differs",
	} {
		start(t, job, "--job worker --index 1 --ps-hosts", hosts, change).fails(1, message)
	}
	running.deliver <- true
	c.exits(0)
}

func TestALossThatTurnsNaNStopsEveryNodeAndIsNotSaved(t *testing.T) {
	t.Parallel()
	for _, rate := range []string{"1e30", "3e38"} {
		saved, dir := scratch(t, "weights"), scratch(t, "checkpoints")
		job := small() + " --hidden 16,16 --learning-rate " + rate + " --save " + saved
		start(t, job).fails(1, "training diverged")
		c := newCluster(t, 2, 2).train(job, "--checkpoint-dir", dir)
		for _, p := range append(c.workers, c.ps...) {
			p.fails(1, "training diverged")
		}
		require.NoFileExists(t, saved)
		require.Len(t, checkpoints(t, dir), 1)
	}
}
