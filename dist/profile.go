package dist

import (
	"bytes"
	"fmt"
	"io"
	"runtime/pprof"

	"github.com/trainer/trainer/internal/atomicfile"
)

// startProfile samples the process until stop, which writes the file. An empty
// path does nothing.
func startProfile(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	if err := atomicfile.Check(path); err != nil {
		return nil, fmt.Errorf("--cpu-profile: %w", err)
	}
	var profile bytes.Buffer
	return func() error {
		pprof.StopCPUProfile()
		return atomicfile.Write(path, func(w io.Writer) error {
			_, err := profile.WriteTo(w)
			return err
		})
	}, pprof.StartCPUProfile(&profile)
}
