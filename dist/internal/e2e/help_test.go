//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// completions asks a real bash, through the script that the program prints.
func completions(t *testing.T, words ...string) string {
	cmd := exec.Command("bash", append([]string{"-c", `eval "$("$1" completion bash)"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		read -ra spec <<<"$(complete -p trainer)"
		"${spec[${#spec[@]}-2]}" "$1" "${COMP_WORDS[COMP_CWORD]#=}"
		echo "${COMPREPLY[*]}"`, "bash", program}, words...)...)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

func TestHelpSuggestionsAndCompletionCoverEveryCommand(t *testing.T) {
	t.Parallel()
	help := start(t, "--help").exits(0).stdout.String()
	require.Regexp(t, `^trainer: .*\n\nExamples:\n  trainer `, help)
	require.Regexp(t, `\nTraining:\n  --steps STEP +the last global STEP \(default: 1000\) \[--train_step\]\n`, help)
	require.Regexp(t, `\n  trainer eval --weights \S+ +score .*\n  trainer predict --weights .*\n {44}predict `, help)
	commands := strings.Fields(completions(t, ""))
	require.Subset(t, commands, []string{"launch", "doctor", "status", "export", "completion"})
	for _, command := range commands {
		require.Contains(t, help, "\n  "+command+" ")
		own := start(t, command, "--help").exits(0).stdout.String()
		offered := strings.Fields(completions(t, command, "--"))
		require.Len(t, offered, strings.Count(own, "\n  --"), command)
		for _, name := range offered {
			require.Contains(t, own, "\n  "+name+" ")
		}
		start(t, command, "--hellp").fails(2, `did you mean --help\?`)
	}
	for words, want := range map[string]string{
		"lau": "launch", "launch --ps 2 --max-r": "--max-restarts", "--optimizer ad": "adagrad adam adamw", "--optimizer = s": "sgd",
		"--job ": "auto chief evaluator ps worker", "--loss ": "clipped cross-entropy", "--save ": "", "completion z": "zsh",
	} {
		require.Equal(t, want, completions(t, strings.Split(words, " ")...), words)
	}
	for args, want := range map[string]string{
		"--stpes 3": `did you mean --steps\?`, "--lr 3": `did you mean --learning-rate\?`, "--workers 2": `did you mean trainer launch --workers\?`,
		"lunch": `did you mean launch\?`, "--quux": "see trainer --help", "--cuda 0 doctor": "put the flags after doctor",
	} {
		start(t, args).fails(2, want)
	}
	require.Regexp(t, fmt.Sprintf(`^trainer \S+ \(.PU build, go.*, %s/%s\)\n$`, settings["GOOS"], settings["GOARCH"]), start(t, "--version").exits(0).stdout.String())
}
