//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// healthOf returns UNKNOWN if there is no answer.
func healthOf(t *testing.T, address string) string {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	response, _ := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	return response.GetStatus().String()
}

// scrape returns each gauge and counter, under its name and its labels' values.
func scrape(t *testing.T, url string) map[string]float64 {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(t, http.StatusOK, response.StatusCode)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	values := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.Metric {
			key := name
			for _, label := range metric.Label {
				key += " " + label.GetValue()
			}
			values[key] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}

type jobStatus struct {
	State          string
	GlobalStep     int     `json:"global_step"`
	LastStep       int     `json:"last_step"`
	StepsPerSecond float64 `json:"steps_per_second"`
	Checkpoint     *struct{ Step int }
	Nodes          []struct {
		Name, Host         string
		Chief, Connected   bool
		Batches            int
		BatchesPerSecond   float64 `json:"batches_per_second"`
		LastContactSeconds float64 `json:"last_contact_seconds"`
	}
}

func TestStatusHealthAndMetricsFollowAJob(t *testing.T) {
	t.Parallel()
	address, psMetrics, chiefMetrics, dir := freeAddress(), freeAddress(), freeAddress(), scratch(t, "checkpoints")
	ask := func() (s jobStatus) {
		require.NoError(t, json.Unmarshal([]byte(start(t, "status --timeout 1m --json --ps-hosts", address).exits(0).stdout.String()), &s))
		return s
	}
	start(t, "status --ps-hosts", address).fails(1, "cannot reach ps 0 at "+address+".*refused")
	job := small() + " --steps 100000000 --ps-hosts " + address
	ps := start(t, job, "--job ps --stop-grace 1h --metrics-addr", psMetrics).says("listening")
	require.Equal(t, "waiting", ask().State)
	require.Equal(t, "SERVING", healthOf(t, address))

	chief := start(t, job, "--job worker --checkpoint-steps 100 --checkpoint-dir", dir, "--metrics-addr", chiefMetrics)
	worker := start(t, job, "--job worker --index 1").reaches(300)
	var s jobStatus
	eventually(t, "a checkpoint and rates", func() bool {
		s = ask()
		return s.Checkpoint != nil && s.Checkpoint.Step > 0 && s.StepsPerSecond > 0 && s.Nodes[0].BatchesPerSecond > 0 && s.Nodes[1].BatchesPerSecond > 0
	})
	require.Equal(t, []any{"training", 100000000, 0}, []any{s.State, s.LastStep, s.Checkpoint.Step % 100})
	require.LessOrEqual(t, s.Checkpoint.Step, newestStep(t, dir))
	require.GreaterOrEqual(t, s.Nodes[0].Batches+s.Nodes[1].Batches, s.GlobalStep)

	worker.kill()
	eventually(t, "the worker to be missed", func() bool { s = ask(); return s.Nodes[1].LastContactSeconds >= 1 })
	require.Regexp(t, `^state +training\nstep +\d+ of 100000000\nrate +[\d.]+ steps/s\nnetwork +\d+% of the workers' time\n`+
		`(try +--local-steps \d+ --compress int8\n)?checkpoint +step \d+00, .*\nps 0 .*\n\nNODE .*\n`+
		`worker 0 \(chief\) +127.0.0.1 +\d+ +[\d.]+ +(just now|\d+s ago)\nworker 1 +127.0.0.1 .* ago, gone\n$`,
		start(t, "status --timeout 1m --ps-hosts", address).exits(0).stdout.String())
	m := scrape(t, "http://"+psMetrics+"/metrics")
	require.GreaterOrEqual(t, m["trainer_global_step"], float64(s.GlobalStep))
	require.Equal(t, []float64{1, 0, float64(s.Nodes[1].Batches), m["trainer_global_step"]},
		[]float64{m["trainer_node_connected worker 0"], m["trainer_node_connected worker 1"], m["trainer_node_batches_total worker 1"], m["trainer_batches_applied_total"]})
	m = scrape(t, "http://"+chiefMetrics+"/metrics")
	require.Positive(t, m["trainer_loss"])
	require.Greater(t, m["trainer_global_step"], m["trainer_local_steps_total"])

	// A ps that is signalled waits for its chief, and is no longer healthy.
	chief.signal(syscall.SIGSTOP)
	ps.signal(syscall.SIGTERM)
	eventually(t, "the ps to stop serving", func() bool { return healthOf(t, address) == "NOT_SERVING" })
	ps.signal(syscall.SIGTERM)
	require.Equal(t, "stopping", ask().State)
	ps.signal(syscall.SIGINT)
	require.NotContains(t, ps.exits(130).stderr.String(), "stopped by signal")
}

func TestStatusTakesTheCheckpointFromPS0Only(t *testing.T) {
	t.Parallel()
	first, second := freeAddress(), freeAddress()
	lists := "--ps-hosts " + first + "," + second
	start(t, "--job ps --index 1", lists).says("listening")
	require.Contains(t, start(t, "status --timeout 1m", lists).exits(1).stdout.String(), "checkpoint  unknown without ps 0\n")
	start(t, "--job ps", lists).says("listening")
	require.Contains(t, start(t, "status --timeout 1m", lists).exits(0).stdout.String(), "checkpoint  none\n")
	start(t, "--job worker --steps 100000000 --checkpoint-dir", scratch(t, "checkpoints"), lists, small()).reaches(1)
	eventually(t, "a checkpoint, with the list reversed", func() bool {
		return strings.Contains(start(t, "status --timeout 1m --ps-hosts", second+","+first).exits(0).stdout.String(), "checkpoint  step ")
	})
}

// diagnosis runs doctor, and returns each check's status and detail by its name.
func diagnosis(t *testing.T, code int, environment string, args ...string) map[string]string {
	t.Helper()
	var answer struct {
		OK     bool
		Checks []struct{ Name, Status, Detail, Fix string }
	}
	p := startWith(t, environment, "doctor --json --threads 1 --timeout 1m", strings.Join(args, " ")).exits(code)
	require.NoError(t, json.Unmarshal([]byte(p.stdout.String()), &answer))
	require.Equal(t, code == 0, answer.OK)
	checks := map[string]string{}
	for _, c := range answer.Checks {
		checks[c.Name] = c.Status + ": " + c.Detail
		require.True(t, c.Fix != "" || c.Status == "ok" || c.Status == "note", "%s has no fix", c.Name)
	}
	return checks
}

func TestDoctorOnAHostWithNoDriver(t *testing.T) {
	fullSize(t)
	t.Parallel()
	if settings["-tags"] != "" {
		t.Skip("this is for the CPU build")
	}
	require.Regexp(t, `^ok +build .*CPU build.*\n\w+ +cpu .*kernels\n(.*fix.*\n)?ok +cpu kernels +all \d+ cases.*\nok +cpu training +\d+ steps/s.*\n`+
		`(note|warn) +driver .*CPU build\n +fix: .*build-gpu.sh.*\nnote +cublas .*\nnote +cudnn +not needed.*\n$`, start(t, "doctor --threads 1").exits(0).stdout.String())
	checks := diagnosis(t, 1, "", "--cuda 0")
	require.Regexp(t, "^fail: .*CPU build", checks["driver"])
	used := regexp.MustCompile(`using cpu \((\w+),`).FindStringSubmatch(start(t, small(), "--steps 1").exits(0).stderr.String())
	require.Contains(t, checks["cpu"], " "+used[1]+" kernels")
}

func TestDoctorChecksEachPS(t *testing.T) {
	fullSize(t)
	t.Parallel()
	cert, key, ca := credentials(t)
	secure := "--tls-cert " + cert + " --tls-key " + key + " --tls-ca " + ca
	good, misplaced, plain, absent := freeAddress(), freeAddress(), freeAddress(), freeAddress()
	lists := "--ps-hosts " + strings.Join([]string{good, misplaced, plain, absent}, ",")
	ps := start(t, "--job ps", lists, secure).says("listening")
	start(t, "--job ps --ps-hosts", misplaced, secure).says("listening")
	start(t, "--job ps --index 2", lists).says("listening")

	checks := diagnosis(t, 1, "", "--cuda -1", lists, secure)
	for name, want := range map[string]string{
		"ps 0 name": "^ok", "ps 0 connection": "^ok", "ps 0 tls": "^ok", "ps 0 version": "^ok: .*protocol 1", "ps 0 round trip": `^(ok|warn): [\d.]+ ms`,
		"ps 1 version": "^fail: it is ps 0 of 1, but is listed here as ps 1 of 4", "ps 2 tls": "^fail: .*TLS handshake", "ps 3 connection": "^fail: .*refused",
	} {
		require.Regexp(t, want, checks[name], name)
	}
	require.NotContains(t, checks, "driver")
	start(t, "status --timeout 1m --ps-hosts", good, secure).exits(0)
	require.NotContains(t, ps.stderr.String(), "WARN")
	start(t, "status --timeout 1m --ps-hosts", good).fails(1, "cannot reach ps 0")
	ps.says("WARN a TLS handshake failed")
}
