package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// A pyTorch is a process of scripts/peers/torch_gpu.py. It takes seconds to start, so one serves many requests.
type pyTorch struct {
	version     string
	command     *exec.Cmd
	requests    *json.Encoder
	answers     *json.Decoder
	diagnostics bytes.Buffer
	patience    time.Duration
}

type request struct {
	sizes
	Job       string  `json:"job"`
	Precision string  `json:"precision"`
	Batch     int     `json:"batch"`
	Graph     bool    `json:"graph"`
	Warmup    float64 `json:"warmup_seconds"`
	Length    float64 `json:"seconds"`
}

type answer struct {
	Version string  `json:"version"`
	Seconds float64 `json:"seconds_per_step"`
	Error   string  `json:"error"`
}

func startPyTorch(python, script, device string, patience time.Duration) (*pyTorch, error) {
	p := &pyTorch{command: exec.Command(python, "-B", script, device), patience: patience}
	p.command.Stderr = &p.diagnostics
	input, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.requests = json.NewEncoder(input)
	p.answers = json.NewDecoder(output)
	greeting, err := p.receive()
	p.version = greeting.Version
	return p, err
}

// time returns the seconds in a step. After an error the process is gone, since CUDA may not recover from one.
func (p *pyTorch) time(r request) (float64, error) {
	_ = p.requests.Encode(r) // If the process has ended, receive says why.
	a, err := p.receive()
	return a.Seconds, err
}

func (p *pyTorch) receive() (answer, error) {
	defer killAfter(p.patience, p.command).Stop()
	var a answer
	err := p.answers.Decode(&a)
	if err != nil {
		stop(p.command)
		return a, fmt.Errorf("it ended (%v): %s", p.command.ProcessState, lastLine(p.diagnostics.String()))
	}
	if a.Error != "" {
		stop(p.command)
		return a, errors.New(a.Error)
	}
	return a, nil
}
