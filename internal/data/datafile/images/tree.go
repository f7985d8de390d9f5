package images

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile/raw"
)

// systemFiles are what macOS and Windows leave among people's files.
var systemFiles = []string{"__macosx", "thumbs.db", "desktop.ini"}

// A folder is a listing of everything in and below a directory, apart from hidden files.
type folder struct {
	path string
	// files are those in and below the folder, in order of name.
	files []file
	// folders are the folders in it that hold images, and imageless are the others.
	folders   []*folder
	imageless []string
	// images counts the files that are images, whether or not their format can be read.
	images int
	// err is the first failure to list it or a folder below. It matters only if the folder is read.
	err error
}

// listFolder lists a directory. parents are the directories that led here. A link back
// to one of them is passed over, and for that the result is nil.
func listFolder(path string, parents []fs.FileInfo) *folder {
	info, err := os.Stat(path)
	if err != nil {
		return &folder{path: path, err: raw.WithPath(path, err)}
	}
	for _, parent := range parents {
		if os.SameFile(parent, info) {
			return nil
		}
	}
	entries, err := os.ReadDir(path)
	f := &folder{path: path, err: raw.WithPath(path, err)}
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		entryPath := filepath.Join(path, entry.Name())
		if !isFolder(entryPath, entry) {
			f.addFile(entryPath)
			continue
		}
		inner := listFolder(entryPath, append(parents, info))
		if inner != nil {
			f.addFolder(inner)
		}
	}
	return f
}

func (f *folder) addFile(path string) {
	kind := kindOf(path)
	f.files = append(f.files, file{path: path, kind: kind})
	if kind != notAnImage {
		f.images++
	}
}

func (f *folder) addFolder(inner *folder) {
	f.files = append(f.files, inner.files...)
	f.images += inner.images
	if f.err == nil {
		f.err = inner.err
	}
	if inner.images > 0 {
		f.folders = append(f.folders, inner)
	} else {
		f.imageless = append(f.imageless, inner.path)
	}
}

func (f *folder) name() string { return filepath.Base(f.path) }

// classNames returns the names of the folders that hold images, beneath any wrappers, folded.
func (f *folder) classNames() []string {
	var names []string
	for _, inner := range f.unwrapped(nil).folders {
		names = append(names, cell.Fold(inner.name()))
	}
	return names
}

// mostlyLoose reports whether at least half of the folder's images are directly in it.
func (f *folder) mostlyLoose() bool {
	inFolders := 0
	for _, inner := range f.folders {
		inFolders += inner.images
	}
	return 2*inFolders <= f.images
}

// wrapped returns the only folder in f, if that holds folders in its turn. Unpacking an
// archive often leaves such a wrapper. Otherwise it returns nil.
func (f *folder) wrapped() *folder {
	if len(f.folders) != 1 {
		return nil
	}
	only := f.folders[0]
	isClass := len(only.folders) == 0 || (len(only.folders) == 1 && only.mostlyLoose())
	if isClass {
		return nil
	}
	return only
}

// unwrapped goes through any number of wrappers. It stops at a folder that has the name of
// one of the classes, which are folded, because test data may have only one class.
func (f *folder) unwrapped(classes []string) *folder {
	for {
		inner := f.wrapped()
		if inner == nil || slices.Contains(classes, cell.Fold(inner.name())) {
			return f
		}
		f = inner
	}
}

// isFolder reports whether an entry is a folder, or a link to one.
func isFolder(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains(systemFiles, strings.ToLower(name))
}
