//go:build gpu

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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

func TestGPUDoctorOnTheStandIn(t *testing.T) {
	checks := diagnosis(t, 0, "CUDA_VISIBLE_DEVICES=1")
	if !strings.Contains(checks["gpu 0"], "stand-in") {
		t.Skip("this needs the stand-in's devices")
	}
	require.Equal(t, "ok: stand-in 1, not a GPU, 2.0 GiB", checks["gpu 0"])
	require.Regexp(t, `^ok: all \d+ cases`, checks["gpu 0 kernels"])
	require.Regexp(t, `^ok: \d+ steps/s`, checks["gpu 0 training"])
	require.NotContains(t, checks, "gpu 1")

	newer := scratch(t, "libcublas.so.13")
	require.NoError(t, os.Symlink(filepath.Join(os.Getenv("LD_LIBRARY_PATH"), "libcublas.so.12"), newer))
	for version, want := range map[string]string{"12080": "ok: libcublas.so.12", "13000": "ok: libcublas.so.13"} {
		environment := "CUDA_VISIBLE_DEVICES= STANDIN_VERSION=" + version + " LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH") + ":" + filepath.Dir(newer)
		require.Equal(t, want, diagnosis(t, 0, environment)["cublas"])
	}

	for name, c := range map[string]struct {
		environment, args string
		code              int
		check, want       string
	}{
		"no driver":           {"LD_LIBRARY_PATH=", "--cuda 0", 1, "driver", "^fail: no NVIDIA driver"},
		"no driver needed":    {"LD_LIBRARY_PATH=", "", 0, "driver", "^note: no NVIDIA driver"},
		"old driver":          {"STANDIN_VERSION=11080", "--cuda 0", 1, "driver", "^fail: too old: it supports CUDA 11.8"},
		"old driver unused":   {"STANDIN_VERSION=11080", "", 0, "driver", "^warn: too old"},
		"old driver's cuBLAS": {"STANDIN_VERSION=11080", "", 0, "cublas", "^note: not used: no driver here can run libcublas.so.12$"},
		"no device":           {"CUDA_VISIBLE_DEVICES=", "--cuda 0", 1, "gpus", "^fail: no device is visible with CUDA_VISIBLE_DEVICES"},
		"another device":      {"", "--cuda 2", 1, "gpu 2", "^fail: no such device"},
		"unknown UUID":        {"", "--cuda GPU-cccc", 1, "gpu GPU-cccc", "^fail: no such device"},
		"wrong results":       {"STANDIN_WRONG=1 CUDA_VISIBLE_DEVICES=0", "", 1, "gpu 0 kernels", "^fail: wrong results in .*matmul"},
	} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); strings.HasPrefix(name, "no driver") && exec.Command("nvidia-smi").Run() == nil {
				t.Skip("this host has a driver")
			}
			require.Regexp(t, c.want, diagnosis(t, c.code, c.environment, c.args)[c.check])
		})
	}
}

func TestGPULaunchDealsOutTheStandInsDevices(t *testing.T) {
	p := startWith(t, "CUDA_VISIBLE_DEVICES=1,0", "launch --workers 2", small(), "--steps 4 --cuda 0,1")
	if eventually(t, "the launch", func() bool { return !p.running() }); !strings.Contains(p.stderr.String(), "stand-in") {
		t.Skip("this needs the stand-in's devices")
	}
	p.exits(0).says("[worker 0] INFO using cuda (stand-in 1").says("[worker 1] INFO using cuda (stand-in 0")

	// Slurm shows both to every task on a machine.
	startWith(t, "CUDA_VISIBLE_DEVICES=0,1 SLURM_STEP_NODELIST=localhost SLURM_STEP_TASKS_PER_NODE=3 SLURM_PROCID=2",
		small(), "--job auto --cuda= --ps-hosts", freeAddress()).says("using cuda (stand-in 1")
}

func skipWithoutTheStandIn(t *testing.T) {
	if !strings.Contains(start(t, small(), "--steps 1 --cuda 0").exits(0).stderr.String(), "stand-in") {
		t.Skip("this needs the stand-in's devices")
	}
}

// largeProducts makes the first layer's products large enough for cuBLAS.
const largeProducts = "--hidden 210 --batch-size 210"

func TestGPUDataStaysOnTheHostWhenMemoryIsShort(t *testing.T) {
	skipWithoutTheStandIn(t)
	job := small() + " --cuda 0 --steps 5"
	want := alone(t, job)
	for name, environment := range map[string]string{
		"the driver refuses memory that it called free": "STANDIN_MEMORY=1001200000 STANDIN_UNUSABLE=1000000000",
		"the data would leave no room for scoring":      "STANDIN_MEMORY=2000000",
	} {
		t.Run(name, func(t *testing.T) {
			saved := scratch(t, "weights")
			startWith(t, environment, job, "--save", saved).exits(0).says("the data stays on the host")
			requireSameFile(t, want, saved)
		})
	}
}

func TestGPULoadsCuBLASOnlyForLargeProducts(t *testing.T) {
	skipWithoutTheStandIn(t)
	loadsCuBLAS := func(model string) bool {
		p := startWith(t, "LD_DEBUG=files", small(), "--cuda 0 --steps 1", model).exits(0)
		return strings.Contains(p.stderr.String(), "file=libcublas")
	}
	require.False(t, loadsCuBLAS(""))
	require.True(t, loadsCuBLAS(largeProducts))
}

func TestGPUWorkersWhoseCuBLASDiffersAreWarned(t *testing.T) {
	skipWithoutTheStandIn(t)
	const warning = "kernels are not the chief's"
	hosts := "--sync --replicas 2 --steps 100000000 --ps-hosts " + freeAddress()
	worker := small() + " --cuda 0 --job worker " + largeProducts
	start(t, hosts, "--job ps")
	start(t, hosts, worker)
	startWith(t, "NVIDIA_TF32_OVERRIDE=1", hosts, worker, "--index 1").says(warning).says("NVIDIA_TF32_OVERRIDE=1")
	startWith(t, "STANDIN_CUBLAS_FAILS=create", hosts, worker, "--index 2").says("cuBLAS is not used").says(warning)
}

// Some distributions' compilers link with -z now unless they are told otherwise.
func TestGPUBuildStartsThoughTheLinkerBindsEarlyByDefault(t *testing.T) {
	gcc, err := exec.LookPath("gcc")
	require.NoError(t, err)
	hardened := scratch(t, "gcc")
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' -Wl,-z,now \"$@\"\n", gcc)
	require.NoError(t, os.WriteFile(hardened, []byte(script), 0o755))

	built := scratch(t, "trainer")
	build := exec.Command(root+"/scripts/build-gpu.sh", built)
	build.Env = append(build.Environ(), "CGO_LDFLAGS=", "PATH="+filepath.Dir(hardened)+":"+os.Getenv("PATH"))
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	startCommand(t, exec.Command(built, strings.Fields(small()+" --steps 1 --cuda 0")...)).exits(0).says("using cuda")
}

func TestGPUTheToolkitsStubIsNamed(t *testing.T) {
	stubs, err := filepath.Glob(filepath.Join(os.Getenv("CUDA_HOME"), "lib*/stubs/libcuda.so"))
	require.NoError(t, err)
	if len(stubs) == 0 {
		t.Skip("there is no stub of the driver under CUDA_HOME")
	}
	link := scratch(t, "libcuda.so.1")
	require.NoError(t, os.Symlink(stubs[0], link))
	environment := "LD_LIBRARY_PATH=" + filepath.Dir(link)
	cause := link + " is the CUDA toolkit's stub"

	require.Contains(t, diagnosis(t, 1, environment, "--cuda 0")["driver"], "fail: "+cause)
	require.Contains(t, diagnosis(t, 0, environment)["driver"], "warn: "+cause)
	startWith(t, environment, small(), "--steps 1 --cuda 0").fails(1, cause)
	startWith(t, environment, small(), "--steps 1 --cuda=").exits(0).says("using cpu").says(cause)
}

func TestGPUTwoInputsMatchPyTorchThroughTwoPS(t *testing.T) { matchPyTorchThroughTwoPS(t, "--cuda 0") }

func TestGPUTwoInputsSurviveKills(t *testing.T) { killEachNodeOfTwoInputs(t, "--cuda 0") }

func TestGPULocalStepsAndCompressionGiveTheBitsOfOneGPUProcess(t *testing.T) {
	job := small() + " --steps 4 --replicas 2 --optimizer adam --local-steps 3 --compress int8 --cuda 0"
	saved := scratch(t, "weights")
	newCluster(t, 2, 2).train(job, "--save", saved).exits(0)
	requireSameFile(t, alone(t, job), saved)
}

func TestGPUTrainsATableAsTheCPUDoesAndStopsAlikeInACluster(t *testing.T) {
	job := tableJob(t) + " --steps 30 --eval-every 10 --replicas 1"
	onCPU, onGPU, saved := scratch(t, "cpu"), scratch(t, "gpu"), scratch(t, "weights")
	start(t, job, "--report", onCPU).exits(0)
	want := alone(t, job, "--cuda 0 --report", onGPU)
	require.InDelta(t, readTableReport(t, onCPU).ValidationRMSE, readTableReport(t, onGPU).ValidationRMSE, 1e-3)
	start(t, "launch", job, "--cuda 0 --save", saved).exits(0)
	requireSameFile(t, want, saved)
}

func TestGPUWorkersWithATableEndWithOneProcesssBits(t *testing.T) {
	killEachNodeOfATable(t, "--cuda 0")
}
