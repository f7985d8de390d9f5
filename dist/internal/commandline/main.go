// Package commandline is the program that dist.Main runs. With no command it trains,
// alone or as one node of a cluster. Its commands are launch, status, doctor and serve.
//
// The flags are declared in the flags_ files, except those that only one command has,
// which are in that command's file. Functions named read... turn flags into settings,
// and no other package of the library sees a flag.
package commandline

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/trainer/trainer/dist/internal/commandline/command"
	"github.com/trainer/trainer/dist/internal/commandline/crash"
	"github.com/trainer/trainer/engine"
	"github.com/trainer/trainer/internal/flags"
	"github.com/trainer/trainer/internal/support/stdio"
)

// A Program has the fields of dist.Program, which documents them.
type Program struct {
	Usage    string
	Flags    []cli.Flag
	Commands []*cli.Command
	Setup    func(c *cli.Context, job *engine.Job) error
	Defaults map[string]string
}

var versionFlag = &flags.Flag[bool]{
	Name:  "version",
	Type:  flags.Switch,
	Usage: "name this build",
}

// Main runs the program with the process's arguments, and exits.
func Main(p Program) {
	crash.UseAbort()
	log.SetFlags(0)
	if log.Writer() == os.Stderr {
		log.SetOutput(stdio.Err)
	}
	// The heap is mostly data and weights, which cost the collector nothing to scan.
	// Go's default would let a trickle of garbage double it.
	setGCPercent(10)

	app := p.app()
	ctx := untilSignal()
	err := preferSignal(ctx, app.RunContext(ctx, os.Args))
	if err == nil {
		os.Exit(0)
	}
	_, _ = fmt.Fprintf(stdio.Err, "%s: %v\n", app.Name, err)
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(coded.ExitCode())
	}
	os.Exit(1)
}

// setGCPercent tunes the garbage collector, unless the user has.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func (p Program) app() *cli.App {
	standardCommands := []*cli.Command{
		p.launchCommand(),
		statusCommand(),
		doctorCommand(),
		examineCommand(),
		serveCommand(),
	}
	app := &cli.App{
		Name:      filepath.Base(os.Args[0]),
		Usage:     p.Usage,
		UsageText: p.examples(),
		Flags:     slices.Concat(p.Flags, identityFlags(), p.sharedFlags(cudaFlag), []cli.Flag{versionFlag}),
		Commands:  slices.Concat(standardCommands, p.Commands),
		Action:    p.run,
	}
	p.applyDefaults(app.Flags)
	command.Configure(app)
	return app
}

// applyDefaults changes the declarations themselves, since a process is only ever one program.
func (p Program) applyDefaults(all []cli.Flag) {
	for name, text := range p.Defaults {
		var declared flags.Declared
		for _, flag := range all {
			if flag.Names()[0] == name {
				declared, _ = flag.(flags.Declared)
			}
		}
		if declared == nil {
			log.Fatalf("the program has a default for --%s, which is not one of the standard flags", name)
		}
		declared.SetDefault(text)
	}
}

// examples returns the lines that open the help. They end with the first example of
// each of the program's own commands.
func (p Program) examples() string {
	lines := []string{
		"trainer --save model.safetensors\ttrain in this process",
		"trainer launch --ps 1 --workers 2\trun a cluster on this machine",
		"trainer launch --ps-hosts a:2222 --worker-hosts a,b --cuda 0\trun on a and on b, to train on both",
		"trainer --job ps\trun one node",
		"trainer status --ps-hosts a:2222\twatch a job",
		"trainer doctor --cuda 0\tcheck that this host and its GPU work",
	}
	for _, c := range p.Commands {
		first, _, _ := strings.Cut(c.UsageText, "\n")
		if first != "" && !c.Hidden {
			lines = append(lines, first+"\t"+c.Usage)
		}
	}
	return strings.Join(lines, "\n")
}
