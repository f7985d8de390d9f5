//go:build unix

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

var python = flag.String("python", "", "a Python with tensorboard, or with pytorch and onnxruntime, as the chosen test needs")

func TestScoresDuringTrainingStopAtTheTargetAndChangeNoWeight(t *testing.T) {
	d := newDesk(t)
	job := d.small() + " --dropout 0.1"
	r := d.train(job, "--eval-every 20 --target-accuracy 0.75 --summary-dir events --summary-steps 7 --html page.html --save watched")
	scores := regexp.MustCompile(`scored global_step=(\d+) test_accuracy=(\S+)`).FindAllStringSubmatch(r.log, -1)
	require.Len(t, scores, r.GlobalStep/20+1)
	for i, score := range scores[:len(scores)-1] {
		accuracy, _ := strconv.ParseFloat(score[2], 64)
		require.Equal(t, strconv.Itoa(20*(i+1)), score[1])
		require.Equal(t, 20*(i+1) == r.GlobalStep, accuracy >= 0.75)
	}
	require.GreaterOrEqual(t, *r.TestAccuracy, 0.75)
	require.Equal(t, 3, strings.Count(string(d.read("page.html")), "<svg "))
	d.run(job, "--save plain --steps", fmt.Sprint(r.GlobalStep))
	require.Equal(t, d.read("plain"), d.read("watched"))

	require.Contains(t, d.train(job, "--steps 5 --target-accuracy 1").log, "ended below the target")
	r = d.train("launch --ps 2 --workers 2", job, "--steps 1000000000 --target-accuracy 0.75 --summary-dir cluster --summary-secs 0.01")
	require.Greater(t, *r.TestAccuracy, 0.6)
	require.Len(t, d.curves("cluster")["layers.0.weight"], len(d.curves("cluster")["staleness"]))
	require.Contains(t, r.log, "[worker 0] INFO stopping at the target")
}

// fields returns the values of a protobuf message by field, as they are encoded.
func fields(t testing.TB, message []byte) map[protowire.Number][][]byte {
	all := map[protowire.Number][][]byte{}
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeField(message)
		require.Positive(t, n)
		value := message[protowire.SizeTag(number):n]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		all[number], message = append(all[number], value), message[n:]
	}
	return all
}

// curves returns each tag's steps and values, after hiding what a start hides. The
// value of anything but a scalar is zero.
func (d desk) curves(dir string) map[string][][2]float64 {
	curves := map[string][][2]float64{}
	files, _ := filepath.Glob(d.path(dir) + "/events.out.tfevents.*")
	require.NotEmpty(d, files)
	for _, file := range files {
		for data := d.read(filepath.Join(dir, filepath.Base(file))); len(data) > 0; {
			n := binary.LittleEndian.Uint64(data)
			event := fields(d, data[12:12+n])
			data = data[16+n:]
			step, _ := protowire.ConsumeVarint(event[2][0])
			for tag := range curves {
				curves[tag] = slices.DeleteFunc(curves[tag], func(p [2]float64) bool { return event[7] != nil && p[0] >= float64(step) })
			}
			for _, encoded := range fields(d, slices.Concat(event[5]...))[1] {
				value, x := fields(d, encoded), float32(0)
				if value[2] != nil {
					x = math.Float32frombits(binary.LittleEndian.Uint32(value[2][0]))
				}
				curves[string(value[1][0])] = append(curves[string(value[1][0])], [2]float64{float64(step), float64(x)})
			}
		}
	}
	return curves
}

func TestAResumedRunShowsOneCleanCurve(t *testing.T) {
	d := newDesk(t)
	job := d.small() + " --steps 60 --schedule cosine --summary-steps 10 --eval-every 20 --log-every 10"
	stdout, _ := d.run(job, "--summary-dir whole")
	whole := d.curves("whole")
	require.Len(t, whole["loss"], 7)
	for _, p := range whole["loss"] {
		require.Contains(t, stdout, fmt.Sprintf("cross_entropy: %f, global_step:%d\n", p[1], int(p[0])))
	}
	require.InDelta(t, 0.05*(1+math.Cos(math.Pi*29/60)), whole["learning_rate"][3][1], 1e-7)
	require.Equal(t, whole["accuracy"][6], whole["test_accuracy"][2])
	require.Len(t, whole["steps_per_second"], 6)
	require.Len(t, whole["layers.1.bias"], 7)
	require.Len(t, whole["misclassified"], 2)

	// The second run redoes the steps from 26, as if the first had died before saving them.
	job += " --summary-dir resumed --checkpoint-dir run --checkpoint-steps 25"
	d.run(job)
	for _, step := range []int{50, 60} {
		require.NoError(t, os.Remove(d.path(fmt.Sprintf("run/step-%013d.safetensors", step))))
	}
	d.run(job)
	resumed := d.curves("resumed")
	for _, tag := range []string{"loss", "accuracy", "learning_rate", "staleness", "test_accuracy", "layers.0.weight"} {
		require.Equal(t, whole[tag], slices.DeleteFunc(slices.Clone(resumed[tag]), func(p [2]float64) bool { return p[0] == 26 }), tag)
	}

	t.Run("TensorBoard", func(t *testing.T) {
		if *python == "" {
			t.Skip("needs -python")
		}
		cmd := exec.Command(*python, "-B", "../../scripts/peers/read_events.py", d.path("resumed"))
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		require.NoError(t, err)
		var theirs map[string][][2]float64
		require.NoError(t, json.Unmarshal(output, &theirs))
		require.Equal(t, resumed, theirs)
	})
}

// TensorBoard's default loader keeps an old tag until that tag is written again.
func TestANewRunLeavesTensorBoardNoFileOfTheOldOne(t *testing.T) {
	d := newDesk(t)
	job := d.small() + " --steps 5 --summary-dir events"
	d.run(job, "--hidden 4,4")
	d.run(job)
	read, err := filepath.Glob(d.path("events/*tfevents*"))
	require.NoError(t, err)
	require.Len(t, read, 1)
	require.NotContains(t, d.curves("events"), "layers.2.weight")
	kept, err := filepath.Glob(d.path("events/events.out.replaced.*"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
}

func TestStepsRedoneAfterALostPSReplaceTheirPoints(t *testing.T) {
	d := newDesk(t)
	d.fullSize()
	var listener net.Listener
	for listener == nil { // below the ports that other tests and outgoing connections take
		listener, _ = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 1100+rand.IntN(1800)))
	}
	require.NoError(t, listener.Close())
	hosts := "--stop-grace 0 --ps-hosts " + listener.Addr().String()
	ps := d.command("--job ps", hosts)
	require.NoError(t, ps.Start())
	chief := d.command("--job worker", hosts, d.small(), "--steps 3000 --log-every 1 --checkpoint-dir run --checkpoint-secs 0 --summary-dir events")
	stdout, err := chief.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, chief.Start())
	// The chief prints more than a pipe holds, so it cannot end before the ps does.
	for lines := bufio.NewScanner(stdout); !strings.HasSuffix(lines.Text(), "global_step:350"); {
		require.True(t, lines.Scan())
	}
	require.NoError(t, ps.Process.Kill())
	require.Error(t, ps.Wait())
	ps = d.command("--job ps", hosts)
	require.NoError(t, ps.Start())
	rest, _ := io.ReadAll(stdout)
	require.NoError(t, errors.Join(chief.Wait(), ps.Wait()))
	require.Contains(t, string(rest), "global_step:1\n")

	loss := d.curves("events")["loss"]
	require.Len(t, loss, 31)
	for i, p := range loss {
		require.EqualValues(t, max(1, 100*i), p[0])
	}
}

// onTerminal starts the command on a screen of 90 columns.
func (d desk) onTerminal(args ...string) (*exec.Cmd, *bufio.Reader) {
	cmd := d.command(args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 90})
	require.NoError(d, err)
	d.Cleanup(func() { _ = terminal.Close() })
	return cmd, bufio.NewReader(terminal)
}

func TestATerminalGetsABarAndThenASummary(t *testing.T) {
	d := newDesk(t)
	job := d.small()
	for start, network := range map[string]string{"": "", "launch --workers 2": `  network \d+%`} {
		moving := regexp.MustCompile(`^step +\d+/1000000000 \[[=> ]+\] loss \d\.\d{4}  [\d.]+ steps/s` + network + `  \w+ left\r$`)
		cmd, screen := d.onTerminal(start, job, "--steps 1000000000")
		for line := ""; !moving.MatchString(line); {
			var err error
			line, err = screen.ReadString('\r')
			require.NoError(t, err)
			require.NotContains(t, line, "cross_entropy")
			require.True(t, !strings.HasPrefix(line, "step") || len(line) == 90+1, "%q does not fill the line", line)
		}
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		_, _ = io.Copy(io.Discard, screen)
		require.EqualError(t, cmd.Wait(), "exit status 130")

		cmd, screen = d.onTerminal(start, job, "--steps 50 --save model --html page.html")
		text, _ := io.ReadAll(screen) // a terminal that closes gives an error
		require.NoError(t, cmd.Wait())
		require.Regexp(t, `(?s)step +50\r\n.*time +\S+s, .* steps/s\r\n.*test accuracy +\d\d\.\d\d%\r\n.*weights +model\r\n.*page +page.html\r\n`, string(text))
	}
	cmd, screen := d.onTerminal(job, "--steps 2 --log-every 1")
	text, _ := io.ReadAll(screen)
	require.NoError(t, cmd.Wait())
	require.Contains(t, string(text), "global_step:2\r\n")
}
