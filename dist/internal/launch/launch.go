// Package launch runs copies of this program as a cluster, and leaves none behind.
package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
)

// A Process is one node to start.
type Process struct {
	Name  string
	Args  []string
	Vital bool // the job cannot end without it
}

// Signalled is the cause of a context that a signal ended.
type Signalled struct{ Signal syscall.Signal }

func (s Signalled) Error() string { return "stopped by signal: " + s.Signal.String() }
func (s Signalled) ExitCode() int { return 128 + int(s.Signal) }

// FreeAddresses returns unused loopback addresses. Their ports lie below the range
// that outgoing connections use, so that none is taken before its server starts.
func FreeAddresses(n int) (addresses []string, err error) {
	for tries := 0; len(addresses) < n && tries < 100*n; tries++ {
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(22_000))); err == nil {
			defer func() { _ = listener.Close() }()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	if len(addresses) < n {
		return nil, fmt.Errorf("finding a free port: %w", err)
	}
	return addresses, nil
}

const (
	// After a vital process fails, the others have this long to say why and exit.
	failureTime = 2 * time.Second
	// A process that was asked to stop has this long before it is killed.
	stopTime = time.Minute
)

type child struct {
	Process
	cmd   *exec.Cmd
	ended chan struct{}
}

// Run starts the processes, of which the first is the chief, and waits for them.
// If ctx ends it stops the chief first, so that it can still take a checkpoint.
func Run(ctx context.Context, processes []Process) error {
	// Linux kills the children when the thread that started them ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var children []*child
	defer func() {
		stop(children[:min(1, len(children))])
		stop(children)
	}()
	var output sync.Mutex
	ended := make(chan *child, len(processes))
	for _, p := range processes {
		c := &child{Process: p, cmd: exec.Command(self, p.Args...), ended: make(chan struct{})}
		c.cmd.Args[0] = os.Args[0]
		stdout, stderr := &prefixer{os.Stdout, &output, p.Name, nil}, &prefixer{os.Stderr, &output, p.Name, nil}
		c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr = stdout, stderr, attributes()
		if err := c.cmd.Start(); err != nil {
			return fmt.Errorf("starting %s: %w", p.Name, err)
		}
		children = append(children, c)
		go func() {
			_ = c.cmd.Wait() // ProcessState has the outcome
			stdout.finish()
			stderr.finish()
			close(c.ended)
			ended <- c
		}()
	}
	return supervise(ctx, ended, len(children))
}

func supervise(ctx context.Context, ended <-chan *child, running int) (failure error) {
	var giveUp <-chan time.Time
	for ; running > 0; running-- {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-giveUp:
			return failure
		case c := <-ended:
			switch state := c.cmd.ProcessState; {
			case state.Success() || failure != nil:
			case c.Vital:
				failure = cli.Exit(fmt.Sprintf("%s ended with %v", c.Name, state), max(1, state.ExitCode()))
				giveUp = time.After(failureTime)
			default:
				slog.Warn(fmt.Sprintf("%s ended with %v", c.Name, state))
			}
		}
	}
	return failure
}

func stop(children []*child) {
	for _, c := range children {
		// Windows has no SIGTERM.
		if err := c.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
			_ = c.cmd.Process.Kill()
		}
		defer time.AfterFunc(stopTime, func() { _ = c.cmd.Process.Kill() }).Stop()
	}
	for _, c := range children {
		<-c.ended
	}
}

// A prefixer writes whole lines, each after the name of its process.
type prefixer struct {
	to      io.Writer
	lock    *sync.Mutex
	name    string
	partial []byte
}

func (p *prefixer) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	var out []byte
	for line := range bytes.Lines(p.partial[:end]) {
		out = fmt.Appendf(out, "[%s] %s", p.name, line)
	}
	p.partial = append(p.partial[:0], p.partial[end:]...)
	p.lock.Lock()
	defer p.lock.Unlock()
	_, err := p.to.Write(out)
	return len(data), err
}

func (p *prefixer) finish() {
	if len(p.partial) > 0 {
		_, _ = p.Write([]byte("\n"))
	}
}
