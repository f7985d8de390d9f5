package idx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// ErrNotFound means that a folder holds no data set of IDX files.
var ErrNotFound = errors.New("there are no IDX files with names such as train-images-idx3-ubyte")

// namePattern matches a name such as emnist-digits-train-images-idx3-ubyte.gz. It
// captures the prefix, the split, and what the file holds.
var namePattern = regexp.MustCompile(
	`(?i)^(|[^.].*[-_])(train|t10k|test)[-_](images|labels)[-._]idx[1-4][-._][a-z0-9]+(\.gz)?$`)

// A fileName is what a file's name says about it, in lower case.
type fileName struct {
	prefix   string // names the data set, and is empty for MNIST
	split    string // train or test
	contents string // images or labels
}

func parseName(name string) (fileName, bool) {
	match := namePattern.FindStringSubmatch(strings.ToLower(name))
	if match == nil {
		return fileName{}, false
	}
	return fileName{
		prefix:   match[1],
		split:    strings.Replace(match[2], "t10k", "test", 1),
		contents: match[3],
	}, true
}

// prefixOf returns a name's prefix in its own letter case.
func prefixOf(name string) string {
	match := namePattern.FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return match[1]
}

// A dataSet has the pair of files of each split.
type dataSet map[string]pair

// add notes a file. Of several copies, the first one counts.
func (d dataSet) add(name fileName, file raw.File) {
	files := d[name.split]
	switch {
	case name.contents == "images" && files.images == nil:
		files.images = &file
	case name.contents == "labels" && files.labels == nil:
		files.labels = &file
	}
	d[name.split] = files
}

// part returns nil if the data set lacks that split.
func (d dataSet) part(split string) raw.Part {
	files, ok := d[split]
	if !ok {
		return nil
	}
	return files.read
}

// Find looks for one data set in a folder, which messages call root.
func Find(dir fs.FS, root string) (raw.Parts, error) {
	if _, err := fs.ReadDir(dir, "."); err != nil {
		return raw.Parts{}, err
	}
	sets := searchFolder(dir, root, ".", maxWrappers)
	names := slices.Sorted(maps.Keys(sets))
	switch {
	case len(sets) == 0:
		return raw.Parts{}, ErrNotFound
	case len(sets) > 1:
		return raw.Parts{}, fmt.Errorf("it holds several data sets, %q: name one's images with --train and --test", names)
	}
	set := sets[names[0]]
	return raw.Parts{Train: set.part("train"), Test: set.part("test"), Arrays: true}, nil
}

// maxWrappers bounds the search through folders that each hold only one, as a link can loop.
const maxWrappers = 8

// searchFolder returns the data sets in a folder. If it has none, the search goes into its
// only folder, such as unpacking an archive leaves, up to that many times.
func searchFolder(dir fs.FS, root, folder string, wrappers int) map[string]dataSet {
	sets := listDataSets(dir, root, folder)
	if len(sets) > 0 {
		return sets
	}
	// torchvision keeps the files in a folder such as MNIST/raw.
	inner := foldersIn(dir, folder)
	for _, parent := range append(inner, folder) {
		maps.Copy(sets, listDataSets(dir, root, path.Join(parent, "raw")))
	}
	if len(sets) == 0 && len(inner) == 1 && wrappers > 0 {
		return searchFolder(dir, root, inner[0], wrappers-1)
	}
	return sets
}

// foldersIn returns the paths of the folders in a folder, apart from hidden ones and macOS's own.
func foldersIn(dir fs.FS, folder string) []string {
	var folders []string
	entries, _ := fs.ReadDir(dir, folder)
	for _, entry := range entries {
		if entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX" {
			continue
		}
		name := path.Join(folder, entry.Name())
		info, err := fs.Stat(dir, name) // This follows a link.
		if err == nil && info.IsDir() {
			folders = append(folders, name)
		}
	}
	return folders
}

// Part reads a file of images that a user named, with the labels that lie beside it.
func Part(images raw.File) raw.Part {
	return func(ctx context.Context, o raw.Options) (*raw.Examples, error) {
		files := pair{images: &images}
		name, ok := parseName(images.Name)
		if ok {
			sets := listDataSets(images.Dir, images.Root, ".")
			files.labels = sets[name.prefix+"*"][name.split].labels
		} else if !o.Unlabelled {
			err := errors.New("its labels cannot be found unless it has a name such as train-images-idx3-ubyte")
			return nil, raw.WithPath(images.Path(), err)
		}
		return files.read(ctx, o)
	}
}

// listDataSets groups a folder's files by their prefix. Each key is a pattern for
// messages to show, such as raw/emnist-digits-*.
func listDataSets(dir fs.FS, root, folder string) map[string]dataSet {
	sets := map[string]dataSet{}
	entries, _ := fs.ReadDir(dir, folder)
	for _, entry := range entries {
		name, ok := parseName(entry.Name())
		if !ok {
			continue
		}
		file := raw.File{Dir: dir, Root: root, Name: lookInside(dir, path.Join(folder, entry.Name()))}
		info, err := fs.Stat(dir, file.Name)
		if err == nil && !info.Mode().IsRegular() {
			continue
		}
		key := path.Join(folder, name.prefix+"*")
		if sets[key] == nil {
			sets[key] = dataSet{}
		}
		sets[key].add(name, file)
	}
	return sets
}

// lookInside allows for an archive that was unpacked into a folder of its own name.
// It returns the IDX file inside such a folder, and any other name as it is.
func lookInside(dir fs.FS, name string) string {
	entries, _ := fs.ReadDir(dir, name)
	for _, entry := range entries {
		if namePattern.MatchString(entry.Name()) {
			return path.Join(name, entry.Name())
		}
	}
	return name
}
