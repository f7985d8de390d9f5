//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// elsewhere is an address for documentation. As a worker's it is never dialled.
const elsewhere = "203.0.113.9"

func TestADryRunShowsThisMachinesNodesAndTheirGPUs(t *testing.T) {
	t.Parallel()
	file := scratch(t, "cluster.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"cluster": {
		"ps": ["`+elsewhere+`:1", "127.0.0.1:2"], "chief": ["127.0.0.1:3"], "worker": ["`+elsewhere+`", "127.0.0.1", "127.0.0.1"]}}`), 0o666))
	p := startWith(t, "CUDA_VISIBLE_DEVICES=4,GPU-ab,6", "launch --dry-run --cluster", file,
		"--cuda 1,2 --threads=3 --report it's --train_step 7 --metrics-addr :9 --cpu-profile a.b/cpu.pprof --max-restarts 1").exits(0)
	text := strings.NewReplacer(program, "trainer", "--ps-hosts="+elsewhere+":1,127.0.0.1:2 --worker-hosts="+elsewhere+",127.0.0.1,127.0.0.1 --chief-host=127.0.0.1:3", "LISTS")
	require.Equal(t, `[ps 1] CUDA_VISIBLE_DEVICES=-1 trainer --job=ps --index=1 LISTS --cuda=-1 --cpu-profile=a.b/cpu.ps1.pprof --threads=3 --train_step 7 --metrics-addr :9
[chief] CUDA_VISIBLE_DEVICES=GPU-ab trainer --job=chief --index=0 LISTS --threads=3 --cuda=0 --report 'it'\''s' --train_step 7 --cpu-profile a.b/cpu.pprof
[worker 1] CUDA_VISIBLE_DEVICES=6 trainer --job=worker --index=1 LISTS --threads=3 --cuda=0 --cpu-profile=a.b/cpu.worker1.pprof --train_step 7
[worker 2] CUDA_VISIBLE_DEVICES=GPU-ab trainer --job=worker --index=2 LISTS --threads=3 --cuda=0 --cpu-profile=a.b/cpu.worker2.pprof --train_step 7
`, text.Replace(p.stdout.String()))
}

func TestEachMistakeInALaunchGetsOneMessage(t *testing.T) {
	t.Parallel()
	for args, message := range map[string]string{
		"--ps-hosts " + elsewhere + ":1 --worker-hosts 203.0.113.10": `no node is listed for this machine: the cluster has ` + elsewhere + `, 203.0.113.10, and this is .*127\.0\.0\.1`,
		"--ps-hosts 127.0.0.1:1":                                     "no worker",
		"--worker-hosts 127.0.0.1 --workers 2":                       "not both",
		"--ps-hosts a --worker-hosts 127.0.0.1":                      "not host:port",
		"--cluster /no/such/file":                                    "--cluster /no/such/file",
		"--workers 2 --cuda 0,x":                                     `--cuda must be .*"x"`,
		"--worker-hosts 127.0.0.1," + elsewhere:                      "they need --ps-hosts",
		"--sync=false --replicas 2":                                  "--replicas implies --sync",
		"--max-restarts -1":                                          "--max-restarts must be",
		"--metrics-addr 9100":                                        "--metrics-addr must be",
	} {
		start(t, "launch", args).fails(2, message)
	}
	start(t, "--steps 3 launch").fails(2, "put the flags after launch")
	startWith(t, "CUDA_VISIBLE_DEVICES=3", "launch --workers 2 --cuda 0,1").fails(1, "--cuda 1: no such device")
	busy := freeAddress()
	start(t, "--job ps --ps-hosts", busy).says("listening")
	start(t, "launch --worker-hosts 127.0.0.1 --ps-hosts", busy).fails(1, "address already in use")
	start(t, "launch --metrics-addr", busy).fails(1, "--metrics-addr: .*address already in use")
}

// Systems name the signal differently, and a core handler may ignore the limit on cores.
var abortedAndRestarted = regexp.MustCompile(`worker 1 ended with signal: abort.*; restart 1 of 1`)

func TestLaunchRestartsCrashedNodes(t *testing.T) {
	t.Parallel()
	dir := scratch(t, "checkpoints")
	p := start(t, "launch --max-restarts 1 --workers 2 --steps 100000000 --checkpoint-steps 50 --checkpoint-dir", dir, small())
	p.prints("[worker 0] step: 100,").prints("[worker 1] step: 1,").signalChild("--job=ps", syscall.SIGKILL)
	p.says("ps 0 ended with signal: killed; restart 1 of 1").says("resuming from a checkpoint")

	// This makes Go print a traceback and abort, as a panic does.
	p.signalChild("--job=worker --index=1", syscall.SIGQUIT)
	eventually(t, "worker 1 to be restarted", func() bool { return abortedAndRestarted.MatchString(p.stderr.String()) })
	eventually(t, "worker 1 to train again", func() bool { return strings.Count(p.stdout.String(), "[worker 1] step: 1,") == 2 })

	p.signalChild("--job=ps", syscall.SIGKILL)
	p.exits(1).says("trainer: ps 0 ended with signal: killed\n")
	p.stderr.text = nil // the traceback was asked for
}

func TestLaunchDoesNotRestartANodeWithBadSettings(t *testing.T) {
	t.Parallel()
	for args, code := range map[string]int{"--hidden 4,0": 2, "--data-dir /no/such/folder": 1} {
		require.NotContains(t, start(t, "launch --max-restarts 3 --cuda -1", args).exits(code).stderr.String(), "restart")
	}
}

func TestLaunchKeepsTheChiefsFilesFromOtherNodes(t *testing.T) {
	t.Parallel()
	path := scratch(t, "report")
	dir := filepath.Dir(path)
	startWith(t, "TRAINER_REPORT="+path+" TRAINER_PS=2 TRAINER_JOB=cook TF_CONFIG=nonsense", "launch --workers 2 --steps 200 --cpu-profile", dir+"/cpu.pprof", small()).exits(0)
	require.Positive(t, readReport(t, path).TestAccuracy)
	for _, name := range []string{"cpu.pprof", "cpu.worker1.pprof", "cpu.ps0.pprof", "cpu.ps1.pprof"} {
		require.NotEmpty(t, read(t, filepath.Join(dir, name)))
	}
}

// Here the other machine's nodes are started by hand, on loopback.
func TestALauncherThatFailsTellsTheOtherMachines(t *testing.T) {
	t.Parallel()
	lists := "--timeout 1h --steps 100000000 --worker-hosts 127.0.0.1," + elsewhere + " --ps-hosts " + freeAddress()
	worker, launcher := start(t, "--job worker --index 1", lists, small()), start(t, "launch", lists, small())
	worker.reaches(1)
	launcher.signalChild("--job=ps", syscall.SIGKILL)
	worker.fails(1, "the job failed: on .*: ps 0 ended with signal: killed")
	launcher.exits(1)
}

func TestTheOtherMachinesLearnWhyTheChiefFailed(t *testing.T) {
	t.Parallel()
	lists := "--timeout 1h --worker-hosts 127.0.0.1," + elsewhere + " --ps-hosts " + freeAddress()
	worker := start(t, "--job worker --index 1", lists, small()).says("waiting for ps 0")
	const why = "worker 0 ended with exit status 1: --data-dir /no/such/folder"
	start(t, "launch --cuda -1 --data-dir /no/such/folder", lists).exits(1).says("\ntrainer: " + why)
	worker.fails(1, "the job failed: on .*: "+why)
}
