// Package cache keeps a binary copy of a table or a folder of pictures on disk, from which
// --stream reads batches.
//
// The copy has one record of a fixed size for each example (raw.Layout), and then a description
// of them all (file.go, tally.go). Training examples are shuffled as they are copied
// (shuffle.go). So any run of records is a random sample, however the data was sorted.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/trainer/trainer/internal/data/datafile/raw"
	"github.com/trainer/trainer/internal/support/folderlock"
)

// Streamer returns a streamer that keeps its copies in a folder, or in the user's cache
// folder if that is empty. If shuffled is not set, the examples keep their order.
func Streamer(folder string, shuffled bool) raw.Streamer {
	return func(ctx context.Context, scan raw.Scan, o raw.Options) (*raw.Examples, error) {
		c := cache{folder: folder, shuffled: shuffled, scan: scan, options: o}
		return c.open(ctx)
	}
}

// A cache is the copy of one scan's examples.
type cache struct {
	folder   string
	shuffled bool
	scan     raw.Scan
	options  raw.Options
	stamp    string // It identifies the present state of the scan's files.
}

func (c *cache) open(ctx context.Context) (*raw.Examples, error) {
	if c.folder == "" {
		usual, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("--stream needs a folder for its cache, and %w; name one with --stream-cache", err)
		}
		c.folder = filepath.Join(usual, "trainer", "stream")
	}
	c.stamp = stampOf(c.scan.Files)
	// A copy appears all at once, so reading one needs no lock, and no right to write.
	if e := c.find(); e != nil {
		return e, nil
	}
	return c.buildOnce(ctx)
}

// find returns the examples of a copy that is up to date, or nil.
func (c *cache) find() *raw.Examples {
	path := c.pathFor(c.options)
	e := c.read(path, nil)
	if e == nil && c.options.Training {
		// A job that resumes has weights to match, which it lacked when it made its copy.
		fresh := c.options
		fresh.Like = nil
		fresh.Training = false
		path = c.pathFor(fresh)
		e = c.read(path, c.matchesWeights)
	}
	if e != nil {
		markUsed(path)
		c.options.Logger().Info("streaming from the cache", "cache", path)
	}
	return e
}

// buildOnce makes the copy, unless another process gets there first.
func (c *cache) buildOnce(ctx context.Context) (*raw.Examples, error) {
	log := c.options.Logger()
	path := c.pathFor(c.options)
	// The copy is as private as the data may be.
	if err := os.MkdirAll(c.folder, 0o700); err != nil {
		return nil, c.cannotWrite(err)
	}
	// This finds a folder that is read-only before any time is spent.
	scratch, err := newScratchFile(c.folder)
	if err != nil {
		return nil, c.cannotWrite(err)
	}
	defer scratch.discard()

	lock, err := folderlock.Try(path+".lock", log)
	if err != nil {
		log.Info("waiting for another process to build the cache", "cache", path)
		lock, err = folderlock.Wait(ctx, path+".lock", log)
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }()
	if e := c.find(); e != nil {
		return e, nil
	}

	switch err := os.Remove(path); {
	case err == nil:
		log.Info("the cache is out of date or damaged")
	case !errors.Is(err, fs.ErrNotExist): // It may be another user's.
		return nil, c.cannotWrite(err)
	}
	removeUnused(c.folder, log)
	log.Info("building the cache", "cache", path)
	if err := c.build(ctx, path, scratch); err != nil {
		return nil, err
	}
	e := c.read(path, nil)
	if e == nil {
		return nil, fmt.Errorf("cannot read the cache %s, which has just been written", path)
	}
	records := e.Whole.Records
	log.Info("built the cache", "examples", records.Len, "size", humanize.IBytes(uint64(records.Len*records.Size())))
	return e, nil
}

// cannotWrite explains a failure to write in the folder, such as that of a full disk.
func (c *cache) cannotWrite(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // The names of temporary files would mean nothing to the user.
	}
	remedy := "make room there, or name another folder with --stream-cache"
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR) {
		remedy = "name a folder that can be written with --stream-cache"
	}
	return fmt.Errorf("cannot write the cache in %s: %w; %s", c.folder, err, remedy)
}
