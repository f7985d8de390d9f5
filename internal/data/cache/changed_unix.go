//go:build unix

package cache

import "golang.org/x/sys/unix"

// changeTime shows a change to a file even if its time of modification was put back, as
// cp -p and rsync do.
func changeTime(path string) int64 {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return 0
	}
	return status.Ctim.Nano()
}
