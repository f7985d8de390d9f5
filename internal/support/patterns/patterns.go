// Package patterns chooses tensors by their names.
//
// In a pattern, * stands for any text. A pattern that starts with ! takes back what the
// patterns before it have chosen, so "*" and "!head.*" choose everything but the head.
package patterns

import (
	"regexp"
	"slices"
	"strings"
)

// Matcher returns a test of whether the patterns choose a name.
func Matcher(patterns ...string) func(name string) bool {
	var expressions []*regexp.Regexp
	for _, pattern := range patterns {
		expressions = append(expressions, compile(pattern))
	}
	return func(name string) bool {
		for i, expression := range slices.Backward(expressions) {
			if expression.MatchString(name) {
				return !excludes(patterns[i])
			}
		}
		return false
	}
}

// Unused returns the first pattern that matches none of the names, since it is most likely misspelt.
func Unused(patterns, names []string) (pattern string, found bool) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, compile(pattern).MatchString) {
			return pattern, true
		}
	}
	return "", false
}

func excludes(pattern string) bool { return strings.HasPrefix(pattern, "!") }

func compile(pattern string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimPrefix(pattern, "!"), "?"))
	return regexp.MustCompile("^(?s:" + strings.ReplaceAll(quoted, `\*`, ".*") + ")$")
}
