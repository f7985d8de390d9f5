// Package flags reads command-line values. Every flag is declared as text, so
// that an empty value can mean unset, as it does in scripts that pass "$VAR".
package flags

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// UsageStatus is the exit status for a mistake on the command line.
const UsageStatus = 2

// Usage returns an error that ends the program with UsageStatus.
func Usage(format string, args ...any) error {
	return cli.Exit(fmt.Sprintf(format, args...), UsageStatus)
}

// New declares a flag. names is its name and aliases, separated by spaces.
func New(category, names, fallback, usage string) cli.Flag {
	all := strings.Fields(names)
	return textFlag{&cli.StringFlag{Category: category, Name: all[0], Aliases: all[1:], Value: fallback, DefaultText: fallback, Usage: usage}}
}

type textFlag struct{ *cli.StringFlag }

// Standard reports whether a flag was declared here, and not by a program that uses the library.
func Standard(f cli.Flag) bool {
	switch f.(type) {
	case textFlag, switchFlag:
		return true
	}
	return false
}

// Switch declares a flag that needs no value.
func Switch(category, name, usage string) cli.Flag {
	return switchFlag{&cli.BoolFlag{Category: category, Name: name, Usage: usage}}
}

// A switchFlag looks like a BoolFlag in help, but is kept as text too.
type switchFlag struct{ *cli.BoolFlag }

func (f switchFlag) Apply(set *flag.FlagSet) error {
	set.Var(new(toggle), f.Name, f.Usage)
	return nil
}

type toggle string

func (t *toggle) Set(text string) error { *t = toggle(text); return nil }
func (t *toggle) String() string        { return string(*t) }
func (t *toggle) IsBoolFlag() bool      { return true }

// A Reader parses flags and keeps the first error.
type Reader struct {
	Context *cli.Context
	Err     error
}

// Fail records a mistake, unless there is one already.
func (r *Reader) Fail(format string, args ...any) { r.Err = cmp.Or(r.Err, Usage(format, args...)) }

// Given reports whether the user gave the flag a value.
func (r *Reader) Given(name string) bool {
	return r.Context.IsSet(name) && r.Context.String(name) != ""
}

// String returns the flag's value, or its default.
func (r *Reader) String(name string) string {
	if value := r.Context.String(name); value != "" {
		return value
	}
	for _, declared := range r.Context.Command.Flags {
		if text, ok := declared.(textFlag); ok && text.Name == name {
			return text.DefaultText
		}
	}
	return ""
}

// On returns the state of a Switch.
func (r *Reader) On(name string) bool {
	on, err := strconv.ParseBool(cmp.Or(r.String(name), "false"))
	if err != nil {
		r.Fail("--%s must be true or false, not %q", name, r.String(name))
	}
	return on
}

// OneOf returns a value that is among the choices, or empty.
func (r *Reader) OneOf(name string, choices ...string) string {
	value := r.String(name)
	if value != "" && !slices.Contains(choices, value) {
		r.Fail("unknown --%s %q: use one of %s", name, value, strings.Join(choices, ", "))
	}
	return value
}

// List returns the comma-separated items of a value.
func (r *Reader) List(name string) []string {
	if r.String(name) == "" {
		return nil
	}
	items := strings.Split(r.String(name), ",")
	for i := range items {
		if items[i] = strings.TrimSpace(items[i]); items[i] == "" {
			r.Fail("--%s has an empty item: %q", name, r.String(name))
		}
	}
	return items
}

// Int returns a whole number from low to high, or zero if the flag has no value.
func (r *Reader) Int(name string, low, high int64) int64 {
	if r.String(name) == "" {
		return 0
	}
	return r.ParseInt(name, r.String(name), low, high)
}

// ParseInt is Int for one item of a list.
func (r *Reader) ParseInt(name, text string, low, high int64) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < low || n > high {
		r.Fail("--%s must be a whole number from %d to %d, not %q", name, low, high, text)
		return low
	}
	return n
}

// Float returns a finite number of at least zero, or zero if the flag has no value.
func (r *Reader) Float(name string) float64 {
	x, err := strconv.ParseFloat(cmp.Or(r.String(name), "0"), 64)
	if err != nil || !(x >= 0) || math.IsInf(x, 0) {
		r.Fail("--%s must be a number of at least 0, not %q", name, r.String(name))
	}
	return x
}

// Duration accepts seconds, or a value such as 1m30s.
func (r *Reader) Duration(name string) time.Duration {
	text := r.String(name)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		r.Fail("--%s must be a time such as 30, 30s or 5m, not %q", name, r.String(name))
	}
	return d
}
