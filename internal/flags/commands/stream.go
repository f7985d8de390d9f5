package commands

import (
	"github.com/trainer/trainer/internal/data/corpus"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/flags"
)

var streamFlag = &flags.Flag[bool]{
	Name:  "stream",
	Group: dataGroup,
	Type:  flags.Switch,
	Usage: "read CSV, Parquet or pictures from disk as they are needed; a table may then be a folder or a pattern",
}

var streamCacheFlag = &flags.Flag[string]{
	Name:  "stream-cache",
	Group: dataGroup,
	Type:  flags.Text,
	Usage: "keep the binary copy that --stream reads in `DIR` (default: in your cache folder)",
}

// streaming returns nil without --stream.
func streaming(r *flags.Reader) *corpus.Streaming {
	if !streamFlag.Get(r) {
		if streamCacheFlag.Given(r) {
			r.Fail("--stream-cache needs --stream")
		}
		return nil
	}
	return &corpus.Streaming{Cache: streamCacheFlag.Get(r)}
}

// openData finds out what a path holds, and how it is to be read.
func openData(r *flags.Reader, path string) (datafile.Parts, error) {
	if streamFlag.Get(r) {
		return datafile.OpenStream(path)
	}
	return datafile.Open(path)
}
