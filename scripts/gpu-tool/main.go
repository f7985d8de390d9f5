// Command gpu-tool does the GPU bundle's work that would otherwise need Python or zstd on the machine with the card.
//
//	gpu-tool pack BUNDLE PROGRAM...   moves those programs of the bundle into one small archive
//	gpu-tool unpack BUNDLE FOLDER     puts them in the folder
//	gpu-tool benchmark [FLAGS]        times trainer's jobs, and PyTorch's if it is installed
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 3 && args[0] == "pack":
		return pack(args[1], args[2:])
	case len(args) == 3 && args[0] == "unpack":
		return unpack(args[1], args[2])
	case len(args) >= 1 && args[0] == "benchmark":
		return benchmark(args[1:], os.Stdout)
	}
	return errors.New("usage: gpu-tool pack BUNDLE PROGRAM... | unpack BUNDLE FOLDER | benchmark [FLAGS]")
}
