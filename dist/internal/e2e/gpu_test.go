//go:build gpu

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func startWith(t *testing.T, environment string, args ...string) *process {
	cmd := exec.Command(program, strings.Fields(strings.Join(args, " "))...)
	cmd.Env = append(cmd.Environ(), strings.Fields(environment)...)
	return startCommand(t, cmd)
}

func TestGPUWorkerAndPSGiveTheBitsOfOneGPUProcess(t *testing.T) {
	job, saved, path := small()+" --steps 40 --replicas 2 --optimizer adamw --weight-decay 0.1 --cuda 0", scratch(t, "weights"), scratch(t, "report")
	hosts := "--ps-hosts " + freeAddress()
	ps := startWith(t, "LD_LIBRARY_PATH= CUDA_VISIBLE_DEVICES=-1", hosts, "--job ps --cuda 0") // it must not need the driver
	start(t, hosts, job, "--job worker --save", saved, "--report", path).exits(0)
	ps.exits(0)
	requireSameFile(t, alone(t, job), saved)
	require.Contains(t, readReport(t, path).Device, "cuda")
	require.Greater(t, readReport(t, path).TestAccuracy, 0.6)
}

func TestGPUWorkerInASyncClusterOfCPUsWarns(t *testing.T) {
	hosts := "--sync --replicas 2 --steps 100000000 --ps-hosts " + freeAddress()
	start(t, hosts, "--job ps")
	start(t, hosts, small(), "--job worker")
	start(t, hosts, small(), "--job worker --index 1 --cuda 0").says("kernels are not the chief's").reaches(1)
}

func TestGPUChoiceOnTheStandIn(t *testing.T) {
	job := small() + " --steps 1"
	if !strings.Contains(start(t, job, "--cuda=").exits(0).says("using cuda").stderr.String(), "stand-in") {
		t.Skip("this needs the stand-in's devices")
	}
	start(t, job, "--cuda 1").exits(0).says("stand-in 1")
	start(t, job, "--cuda GPU-bbbb").exits(0).says("stand-in 1")
	startWith(t, "CUDA_VISIBLE_DEVICES=1", job, "--cuda 0").exits(0).says("stand-in 1")
	startWith(t, "CUDA_VISIBLE_DEVICES=1", job, "--cuda 1").fails(1, "no such device")
	startWith(t, "CUDA_VISIBLE_DEVICES=", job, "--cuda=").exits(0).says("using cpu")
	start(t, job, "--cuda 2").fails(1, "no such device")
	startWith(t, "STANDIN_VERSION=11080", job, "--cuda 0").fails(1, "supports CUDA 11.8")
	startWith(t, "STANDIN_MEMORY=50000", job, "--cuda 0").fails(1, "too big for memory")

	// With room for the model but not the data, batches come from the host.
	fed := scratch(t, "weights")
	startWith(t, "STANDIN_MEMORY=1200000", job, "--cuda 0 --steps 5 --save", fed).exits(0)
	requireSameFile(t, alone(t, job, "--cuda 0 --steps 5"), fed)

	if exec.Command("nvidia-smi").Run() != nil {
		startWith(t, "LD_LIBRARY_PATH=", job, "--cuda 0").fails(1, "no NVIDIA driver")
		startWith(t, "LD_LIBRARY_PATH=", job, "--cuda=").exits(0).says("using cpu")
	}
}
