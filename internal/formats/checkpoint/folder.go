package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/trainer/trainer/internal/compiler/graph"
	"github.com/trainer/trainer/internal/formats/weights"
	"github.com/trainer/trainer/internal/support/atomicfile"
	"github.com/trainer/trainer/internal/support/folderlock"
	"github.com/trainer/trainer/internal/training"
)

// keep is how many checkpoints a folder holds.
const keep = 5

// finished matches a checkpoint's name. Steps have 13 digits, enough for
// training.MaxSteps, so that names sort by age.
var finished = regexp.MustCompile(`^step-[0-9]{13}\.safetensors$`)

// A Folder is a directory of checkpoints that this process has locked.
type Folder struct {
	dir     string
	model   *graph.Model
	data    string // its encoded schema
	log     *slog.Logger
	lock    *folderlock.Lock
	damaged map[string]bool
	whole   string // the file last read or written, which need not be written again

	warnedOfOldest bool
}

// Open creates and locks the folder. The lock ends with the process.
func Open(dir string, model *graph.Model, data string, log *slog.Logger) (*Folder, error) {
	f := &Folder{dir: dir, model: model, data: data, log: log, damaged: map[string]bool{}}
	err := os.MkdirAll(dir, 0o777)
	if err != nil {
		return nil, fmt.Errorf("cannot use checkpoint folder %s: %w", dir, err)
	}
	if err := atomicfile.Check(f.path(0), 0); err != nil {
		return nil, err
	}
	f.lock, err = folderlock.Try(filepath.Join(dir, "lock"), log)
	if err != nil {
		return nil, fmt.Errorf("checkpoint folder %s is %w", dir, err)
	}
	atomicfile.RemoveAbandoned(dir, finished.MatchString)
	return f, nil
}

// Empty reports whether no checkpoint has been found or written yet.
func (f *Folder) Empty() bool { return f.whole == "" }

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

func (f *Folder) path(step int64) string {
	return filepath.Join(f.dir, fmt.Sprintf("step-%013d.safetensors", step))
}

// list returns the paths of a folder's checkpoints, newest first.
func list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range slices.Backward(entries) {
		if finished.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Newest returns the newest whole checkpoint, or nil if the folder is empty. It
// passes over damaged files, but refuses one of another job or a newer format.
func (f *Folder) Newest(spec training.Spec) (*training.State, error) {
	paths, err := list(f.dir)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	var damage []error
	for i, path := range paths {
		var state *training.State
		file, err := weights.Read(path)
		if err == nil {
			state, err = decode(file, f.model.Weights, spec)
		}
		if errors.Is(err, weights.ErrDamaged) {
			damage = append(damage, err)
			continue
		}
		if _, other := errors.AsType[otherJobError](err); other {
			err = fmt.Errorf("%w; to start a new run from its weights, give --init %s and another --checkpoint-dir", err, f.dir)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot resume from %s: %w", path, err)
		}
		for j, skipped := range paths[:i] {
			if !f.damaged[skipped] {
				f.log.Warn("skipping a damaged checkpoint", "file", skipped, "cause", damage[j])
			}
			f.damaged[skipped] = true
		}
		f.whole = path
		return state, nil
	}
	return nil, fmt.Errorf("every checkpoint in %s is damaged, and none was changed; %s is %w", f.dir, filepath.Base(paths[0]), damage[0])
}

// Read reads a weights file, a checkpoint, or the newest whole checkpoint in a
// folder, without its lock. Its errors do not name the path. tables is as for weights.Read.
func Read(path string, log *slog.Logger, tables ...string) (*weights.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readLatest(path, log, tables)
	}
	return readFile(path, tables)
}

func readFile(path string, tables []string) (*weights.File, error) {
	file, err := weights.Read(path, tables...)
	if err != nil {
		return nil, err
	}
	return file, verify(file)
}

func readLatest(dir string, log *slog.Logger, tables []string) (*weights.File, error) {
	paths, err := list(dir)
	if err != nil || len(paths) == 0 {
		return nil, cmp.Or(err, errors.New("the folder holds no checkpoint"))
	}
	for _, path := range paths {
		file, err := readFile(path, tables)
		if errors.Is(err, fs.ErrNotExist) {
			if now, _ := list(dir); !slices.Contains(now, path) {
				return readLatest(dir, log, tables) // a job has replaced it meanwhile
			}
		}
		if !errors.Is(err, weights.ErrDamaged) {
			return file, err
		}
		log.Warn("skipping a damaged checkpoint", "file", path, "cause", err)
	}
	return nil, errors.New("every checkpoint in the folder is damaged")
}

// Save writes a checkpoint, and only then removes the oldest.
func (f *Folder) Save(state *training.State) error {
	path := f.path(state.Step)
	if path == f.whole {
		return nil
	}
	if err := encode(f.model, f.data, state).Write(path); err != nil {
		return err
	}
	f.whole = path
	delete(f.damaged, path)
	// The checkpoint is safe, so an old one that stays, perhaps as it is another user's, costs only room.
	if err := f.removeOldest(); err != nil && !f.warnedOfOldest {
		f.warnedOfOldest = true
		f.log.Warn("cannot remove an old checkpoint", "cause", err)
	}
	return nil
}

func (f *Folder) removeOldest() error {
	paths, err := list(f.dir)
	kept := 0
	for _, old := range paths {
		if kept == keep {
			err = errors.Join(err, os.Remove(old))
		} else if !f.damaged[old] {
			kept++
		}
	}
	return err
}
