package launch

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/term"
)

// A console shares the launcher's output among its children.
type console struct {
	mu sync.Mutex
	// lent says that the chief has the terminal, to draw its progress on.
	lent bool
	// clear goes before diagnostics, which may land on the chief's unfinished line.
	clear string
}

func newConsole(hasChief bool) *console {
	c := &console{lent: hasChief && term.IsTerminal(int(os.Stdout.Fd()))}
	if c.lent && term.IsTerminal(int(os.Stderr.Fd())) {
		c.clear = "\r\x1b[K"
	}
	return c
}

// attach sets the command's output. Call finish once it has ended, to learn
// whether it printed a Go traceback.
func (c *console) attach(cmd *exec.Cmd, p *Process) (finish func() (traceback bool)) {
	label := "[" + p.Name + "] "
	stdout := &prefixer{to: os.Stdout, lock: &c.mu, prefix: label}
	stderr := &prefixer{to: os.Stderr, lock: &c.mu, prefix: c.clear + label}
	cmd.Stderr = stderr
	if !c.lent {
		cmd.Stdout = stdout
	} else if p.Chief {
		cmd.Stdout = os.Stdout
	}
	return func() bool {
		stdout.finish()
		stderr.finish()
		return stderr.traceback
	}
}

func (c *console) warn(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprint(os.Stderr, c.clear)
	slog.Warn(message)
}

// A prefixer writes whole lines, each after its prefix.
type prefixer struct {
	to        io.Writer
	lock      *sync.Mutex
	prefix    string
	partial   []byte
	traceback bool
}

func (p *prefixer) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	var out []byte
	for line := range bytes.Lines(p.partial[:end]) {
		out = append(append(out, p.prefix...), line...)
		p.traceback = p.traceback || bytes.HasPrefix(line, []byte("goroutine "))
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
