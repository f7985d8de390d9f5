// Package atomicfile replaces files so that a crash or a full disk leaves the old
// contents or the new, never a mixture.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// TempSuffix ends the name of a file that is still being written.
const TempSuffix = ".partial"

// Write has fill write a temporary file, syncs it, and renames it to path.
func Write(path string, fill func(io.Writer) error) error {
	temp, target, err := create(path)
	if err != nil {
		return failure(path, err)
	}
	buffered := bufio.NewWriter(temp)
	err = cmp.Or(fill(buffered), buffered.Flush(), temp.Sync(), temp.Close())
	if err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return failure(path, err)
	}
	return failure(path, syncDir(filepath.Dir(target)))
}

// Check reports now whether Write could create path later.
func Check(path string) error {
	temp, _, err := create(path)
	if err == nil {
		err = cmp.Or(temp.Close(), os.Remove(temp.Name()))
	}
	return failure(path, err)
}

func create(path string) (temp *os.File, target string, err error) {
	if target, err = filepath.EvalSymlinks(path); err != nil {
		target = path
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, "", errors.New("it is not a regular file")
	}
	temp, err = os.OpenFile(target+"."+rand.Text()[:8]+TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return temp, target, err
}

// failure names the user's path rather than the temporary one.
func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// syncDir makes a rename durable. Windows has no such call.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
