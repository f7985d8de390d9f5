package cache

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/trainer/trainer/internal/support/atomicfile"
)

// Each file name and each way of reading it has a copy of its own, so copies would pile up.
// The time at which a copy was last modified is that at which a job last opened it.

const keptFor = 7 * 24 * time.Hour

// copyName matches the names that pathFor gives. The folder may hold the user's own files too.
var copyName = regexp.MustCompile(`^[0-9a-f]{24}\.records$`)

// markUsed does nothing to a copy that this user may only read.
func markUsed(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// removeUnused removes the copies that no job has opened for a long time, and those that were
// left half written. A job that still reads one has it open, and is not disturbed.
func removeUnused(folder string, log *slog.Logger) {
	atomicfile.RemoveAbandoned(folder, copyName.MatchString)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !copyName.MatchString(entry.Name()) || time.Since(info.ModTime()) < keptFor {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if os.Remove(path) == nil {
			log.Info("removed a cache that no job has opened for a week", "cache", path)
		}
	}
}
