package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A stopwatch finds the time of a step from the moments at which some of the steps ended.
// It leaves out the warm-up, which is the first step and some time after it.
type stopwatch struct {
	warmup, length time.Duration

	firstAt   time.Time
	startAt   time.Time
	startStep int
}

// observe returns the seconds in a step, once it has timed enough of them.
func (s *stopwatch) observe(step int, now time.Time) (seconds float64, done bool) {
	if s.firstAt.IsZero() {
		s.firstAt = now
	}
	if s.startAt.IsZero() {
		if now.Sub(s.firstAt) >= s.warmup {
			s.startAt = now
			s.startStep = step
		}
		return 0, false
	}
	elapsed := now.Sub(s.startAt)
	return elapsed.Seconds() / float64(step-s.startStep), elapsed >= s.length
}

// timeTrainer runs a job until its progress lines have given the seconds in a step.
func (b *bench) timeTrainer(j job) (float64, error) {
	program := b.trainer
	if j.name == "gpt" {
		program = b.gpt
	}
	flags := append(strings.Fields(j.flags), "--cuda", b.cuda, "--precision", j.precision, "--steps", "1000000000",
		"--batch-size", strconv.Itoa(j.batch), "--log-every", strconv.Itoa(j.logEvery))
	var diagnostics bytes.Buffer
	command := exec.Command(program, flags...)
	command.Dir = b.data
	command.Stderr = &diagnostics
	output, err := command.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := command.Start(); err != nil {
		return 0, err
	}
	defer killAfter(b.patience(), command).Stop()

	watch := stopwatch{warmup: b.warmup, length: b.length}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var step int
		_, err := fmt.Sscanf(lines.Text(), "step: %d,", &step)
		if err != nil {
			continue
		}
		seconds, done := watch.observe(step, time.Now())
		if done {
			stop(command)
			b.noteWarnings(j, diagnostics.String())
			return seconds, nil
		}
	}
	err = command.Wait()
	return 0, fmt.Errorf("it ended early, or was stopped after %v (%v): %s", b.patience(), err, lastLine(diagnostics.String()))
}

// noteWarnings keeps what would explain a slow figure, such as a cuBLAS that did not start.
func (b *bench) noteWarnings(j job, diagnostics string) {
	for line := range strings.Lines(diagnostics) {
		if strings.HasPrefix(line, "WARN") {
			b.note(j, ours, strings.TrimSpace(line))
		}
	}
}

// deviceName trains a tiny model for one step, to learn what trainer computes on.
func (b *bench) deviceName() (string, error) {
	if err := writeData(b.data, rehearsalSizes); err != nil {
		return "", err
	}
	command := exec.Command(b.trainer, "--data-dir", "digits", "--cuda", b.cuda,
		"--hidden", "0", "--batch-size", "1", "--steps", "1", "--report", "report.json")
	command.Dir = b.data
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s cannot train (%w): %s", b.trainer, err, lastLine(string(output)))
	}
	contents, err := os.ReadFile(filepath.Join(b.data, "report.json"))
	if err != nil {
		return "", err
	}
	var report struct{ Device string }
	err = json.Unmarshal(contents, &report)
	return report.Device, err
}

func killAfter(limit time.Duration, command *exec.Cmd) *time.Timer {
	return time.AfterFunc(limit, func() { _ = command.Process.Kill() })
}

// stop ends a process. Its errors would only say that it had ended already, or was killed.
func stop(command *exec.Cmd) {
	_ = command.Process.Kill()
	_ = command.Wait()
}

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return output[strings.LastIndex(output, "\n")+1:]
}
