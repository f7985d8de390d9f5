package dist

import "github.com/urfave/cli/v2"

// sessionCommands are the commands of remote graph execution.
func sessionCommands() []*cli.Command { return nil }
