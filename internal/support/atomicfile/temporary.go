package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// temporaryName matches a file that is being written, and captures the name that it is to have.
var temporaryName = regexp.MustCompile(`^(.+)\.[A-Z2-7]{8}\.partial$`)

// A temporary is a file that is being written. Its writer holds a lock on it, so
// one that nobody has locked was left by a process that was killed.
type temporary struct {
	*os.File
	target string // the path that it is to have, with links followed
	unlock func()
}

// createTemporary makes a file beside path, and removes any abandoned one for that path.
func createTemporary(path string) (*temporary, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	RemoveAbandoned(filepath.Dir(target), func(name string) bool { return name == filepath.Base(target) })
	for {
		name := target + "." + rand.Text()[:8] + ".partial"
		file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return nil, err
		}
		temp := &temporary{File: file, target: target, unlock: lockWhileWriting(file)}
		// Another process may have taken the file for abandoned before it was locked.
		if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			return temp, nil
		}
		temp.discard()
	}
}

// fillAndClose writes the contents, and waits until they are on the disk.
func (t *temporary) fillAndClose(fill func(*os.File) error) error {
	if err := fill(t.File); err != nil {
		return err
	}
	if err := syncIfSupported(t.File); err != nil {
		return err
	}
	return t.Close()
}

// discard removes the file, unless it has been renamed.
func (t *temporary) discard() {
	_ = t.Close()
	_ = os.Remove(t.Name())
	t.unlock()
}

// RemoveAbandoned removes what killed processes left in dir while they wrote the
// files whose names pass the test.
func RemoveAbandoned(dir string, isOurs func(name string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		match := temporaryName.FindStringSubmatch(entry.Name())
		if match != nil && entry.Type().IsRegular() && isOurs(match[1]) {
			removeIfAbandoned(filepath.Join(dir, entry.Name()))
		}
	}
}

func removeIfAbandoned(path string) {
	if runtime.GOOS == "windows" {
		_ = os.Remove(path) // This fails while its writer lives.
		return
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	defer func() { _ = lock.Close() }()
	abandoned, err := lock.TryLock()
	if err != nil {
		// Where there are no locks, only its age shows that nobody is writing it.
		info, err := os.Stat(path)
		abandoned = err == nil && time.Since(info.ModTime()) > time.Hour
	}
	if abandoned {
		_ = os.Remove(path)
	}
}
