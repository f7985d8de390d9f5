package parquet

import (
	"cmp"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// FindParts lists the Parquet files that make up a folder's table, in order. They lie in
// the folder itself, or in folders named like year=2024. It returns nil if there are none.
func FindParts(root string) ([]string, error) {
	var parts []string
	// The separator makes the walk follow a root that is a symbolic link.
	start := root + string(filepath.Separator)
	err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == start {
			return err
		}
		name := entry.Name()
		hidden := IsHidden(name)
		if entry.IsDir() && (hidden || !strings.Contains(name, "=")) {
			return filepath.SkipDir
		}
		if !entry.IsDir() && !hidden && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			parts = append(parts, path)
		}
		return nil
	})
	SortParts(parts)
	return parts, err
}

// IsHidden reports whether a name starts as Spark's own notes do, such as _SUCCESS and checksums.
func IsHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// SortParts puts the files of one table in the order in which they are read.
func SortParts(paths []string) {
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(padNumbers(a), padNumbers(b)) })
}

var extensions = []string{".parquet", ".parq", ".pq"}

var digits = regexp.MustCompile(`[0-9]+`)

// padNumbers makes part.9 sort before part.10.
func padNumbers(path string) string {
	const width = 20
	return digits.ReplaceAllStringFunc(path, func(number string) string {
		return strings.Repeat("0", max(0, width-len(number))) + number
	})
}

// missingPartition names the folder of the rows that have no value.
const missingPartition = "__HIVE_DEFAULT_PARTITION__"

// partitionsOf returns the columns that the folders between root and a file stand for.
func partitionsOf(root, path string) []column {
	within, err := filepath.Rel(root, filepath.Dir(path))
	if err != nil || path == root {
		return nil
	}
	var columns []column
	for folder := range strings.SplitSeq(within, string(filepath.Separator)) {
		name, value, isPartition := strings.Cut(folder, "=")
		if !isPartition {
			continue
		}
		unescaped, err := url.PathUnescape(value)
		if err == nil {
			value = unescaped
		}
		if value == missingPartition {
			value = ""
		}
		columns = append(columns, column{name: name, leaf: -1, text: value})
	}
	return columns
}
