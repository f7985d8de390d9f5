// Package commands has the flags that name data files, and the commands that put a trained
// model to use: eval, predict and export. The trainer command is built from them, and
// package dist/commands offers them to other programs.
package commands

import "github.com/trainer/trainer/datasets"

// A Program says what a program has besides the user's files.
type Program struct {
	// MNIST, if set, loads the data that is used when none is named. Such a program also
	// has --dataset. Others are spared the 11 MB.
	MNIST func() (datasets.Data, error)
}
