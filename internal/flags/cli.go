package flags

import (
	"flag"
	"strings"

	"github.com/urfave/cli/v2"
)

// A Declared is a [Flag] of any type. A program that uses the library has flags of its
// own beside these, which are plain cli.Flags.
type Declared interface {
	cli.DocGenerationFlag
	cli.CategorizableFlag
	// Choices returns the values for a shell to offer.
	Choices() []string
	// Overriders returns the flag's OverriddenBy.
	Overriders() []string
	// SetDefault replaces the flag's Default.
	SetDefault(text string)
}

var _ Declared = (*Flag[string])(nil)

// Choices is part of Declared.
func (f *Flag[T]) Choices() []string { return f.Type.choices }

// Overriders is part of Declared.
func (f *Flag[T]) Overriders() []string { return f.OverriddenBy }

// SetDefault is part of Declared.
func (f *Flag[T]) SetDefault(text string) { f.Default = text }

// The methods below are those that urfave/cli needs of a flag.

func (f *Flag[T]) Names() []string        { return append([]string{f.Name}, f.Aliases...) }
func (f *Flag[T]) String() string         { return cli.FlagStringer(f) }
func (f *Flag[T]) TakesValue() bool       { return !f.Type.isSwitch }
func (f *Flag[T]) IsVisible() bool        { return true }
func (f *Flag[T]) GetCategory() string    { return f.Group }
func (f *Flag[T]) GetValue() string       { return f.Default }
func (f *Flag[T]) GetDefaultText() string { return f.Default }

// Package command reads the environment, so urfave/cli is told of no variables, and
// never finds a flag set by one.
func (f *Flag[T]) GetEnvVars() []string { return nil }
func (f *Flag[T]) IsSet() bool          { return false }

// GetUsage returns Usage with the choices written out, as in "sgd, adam or adamw".
func (f *Flag[T]) GetUsage() string {
	choices := f.Type.choices
	if len(choices) < 2 {
		return f.Usage
	}
	last := len(choices) - 1
	listed := strings.Join(choices[:last], ", ") + " or " + choices[last]
	return strings.ReplaceAll(f.Usage, "{choices}", listed)
}

// Apply adds the flag to a set, as text.
func (f *Flag[T]) Apply(set *flag.FlagSet) error {
	for _, name := range f.Names() {
		if f.Type.isSwitch {
			set.Var(new(switchText), name, f.GetUsage())
		} else {
			set.String(name, f.Default, f.GetUsage())
		}
	}
	return nil
}

// A switchText is the text of a flag that may be given with no value.
type switchText string

func (s *switchText) String() string   { return string(*s) }
func (s *switchText) IsBoolFlag() bool { return true }

func (s *switchText) Set(text string) error {
	*s = switchText(text)
	return nil
}
