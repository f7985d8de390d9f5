// Package atomicfile replaces files so that a crash or a full disk leaves the old
// contents or the new, never a mixture.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Write replaces the file at path with what fill writes. The contents go to a temporary
// file, which is synced and then renamed.
func Write(path string, fill func(io.Writer) error) error {
	return WriteFile(path, func(file *os.File) error {
		buffered := bufio.NewWriter(file)
		if err := fill(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

// WriteFile is Write for contents that are not written in order, or that are read back.
func WriteFile(path string, fill func(*os.File) error) error {
	temp, err := createTemporary(path)
	if err != nil {
		return writeError(path, err)
	}
	defer temp.discard()
	if err := temp.fillAndClose(fill); err != nil {
		return writeError(path, err)
	}
	if err := os.Rename(temp.Name(), temp.target); err != nil {
		return writeError(path, err)
	}
	return writeError(path, syncDir(filepath.Dir(temp.target)))
}

// Check reports now whether Write could later put that many bytes at path. It
// writes them, since only that meets every limit: the disk's, a quota and ulimit.
func Check(path string, bytes int) error {
	temp, err := createTemporary(path)
	if err != nil {
		return writeError(path, err)
	}
	defer temp.discard()
	zeros := make([]byte, min(bytes, 1<<20))
	for left := bytes; left > 0; left -= len(zeros) {
		if _, err := temp.Write(zeros[:min(left, len(zeros))]); err != nil {
			return writeError(path, err)
		}
	}
	return writeError(path, temp.Close())
}

// writeError names the user's path in place of the temporary one. It returns nil for nil.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// syncDir makes a rename durable. Windows has no such call, and a folder that we
// may write to but not read cannot be opened for it.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	err = syncIfSupported(dir)
	return cmp.Or(err, dir.Close())
}

// syncIfSupported syncs a file. Some network and FUSE file systems cannot, which is no error.
func syncIfSupported(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
