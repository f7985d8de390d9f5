package command

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/trainer/trainer/internal/flags"
)

// unknownFlagPrefix starts the error for an unknown flag. Package flag has no type for it.
const unknownFlagPrefix = "flag provided but not defined: -"

// explainUsageError turns an error in parsing flags into one message.
func explainUsageError(c *cli.Context, err error, _ bool) error {
	typed, unknown := strings.CutPrefix(err.Error(), unknownFlagPrefix)
	if !unknown {
		return flags.Usage("%v; see %s --help", err, c.Command.HelpName)
	}
	noCommandGiven := c.Command.HelpName == c.App.HelpName
	if noCommandGiven {
		for _, command := range c.App.VisibleCommands() {
			if find(command.Flags, typed) != nil {
				return flags.Usage("unknown flag --%s; did you mean %s --%s?", typed, command.HelpName, typed)
			}
		}
	}
	suggestions := map[string]string{}
	for _, f := range c.Command.VisibleFlags() {
		for _, name := range f.Names() {
			suggestions[name] = "--" + f.Names()[0]
		}
	}
	return flags.Usage("unknown flag --%s; %s", typed, suggest(c, typed, suggestions))
}

func unknownCommand(c *cli.Context) error {
	suggestions := map[string]string{"help": "--help", "version": "--version"}
	for _, command := range c.App.VisibleCommands() {
		suggestions[command.Name] = command.Name
	}
	typed := c.Args().First()
	if _, err := os.Stat(typed); err == nil && c.Bool("stream") {
		return flags.Usage("no flag comes before the file %q; put a pattern in quotes, so that the shell leaves it as it is", typed)
	}
	return flags.Usage("unknown command %q; %s", typed, suggest(c, typed, suggestions))
}

// suggest returns advice on a misspelling. suggestions maps each right spelling to what
// to offer if that spelling is the nearest. If none is near, the advice is to see the help.
func suggest(c *cli.Context, typed string, suggestions map[string]string) string {
	typed = strings.ToLower(typed)
	var nearest []string
	least := min(3, 1+len(typed)/4)
	for spelling, suggestion := range suggestions {
		distance := editDistance(typed, spelling)
		if abbreviates(typed, spelling) {
			distance = min(distance, 1)
		}
		if distance < least {
			least = distance
			nearest = nil
		}
		// A spelling of one letter is near to any short word.
		if distance == least && len(spelling) > 1 {
			nearest = append(nearest, suggestion)
		}
	}
	if len(nearest) == 0 {
		return "see " + c.Command.HelpName + " --help"
	}
	slices.Sort(nearest)
	return "did you mean " + strings.Join(slices.Compact(nearest), " or ") + "?"
}

// editDistance counts the letters to insert, delete or replace to turn a into b.
func editDistance(a, b string) int { return smetrics.WagnerFischer(a, b, 1, 1, 1) }

// abbreviates is true of "rate" and of "lr", for "learning-rate".
func abbreviates(typed, name string) bool {
	if len(typed) > 2 && strings.Contains(name, typed) {
		return true
	}
	initials := ""
	for word := range strings.SplitSeq(name, "-") {
		if word != "" {
			initials += word[:1]
		}
	}
	return typed == initials
}
