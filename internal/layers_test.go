package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/trainer/trainer/"

// layers lists folders from the bottom up. A package belongs to the longest one that holds
// it, and may import only from its own layer and from those before it.
var layers = []string{
	"internal/support",
	"internal/flags",
	"internal/plan",
	"internal/device",
	"kernels",
	"internal/compiler/graph",
	"internal/compiler/compile",
	"internal/compiler/trace",
	"internal/device/conformance",
	"engine/optim",
	"internal/training",
	"internal/job",
	"internal/formats",
	"internal/data",
	"datasets",
	"internal/data/sources",
	"datasets/files",
	"engine/nn",
	"engine/internal",
	"engine",
	"internal/reports",
	"engine/inference",
	"internal/flags/commands",
	"dist/internal/cluster",
	"dist/session",
	"dist/internal/commandline",
	"dist",
	"cmd",
	"examples",
	"compatibility",
	"docs",
}

func layerOf(t *testing.T, folder string) int {
	best := -1
	for i, layer := range layers {
		holds := strings.HasPrefix(folder+"/", layer+"/")
		if holds && (best < 0 || len(layer) > len(layers[best])) {
			best = i
		}
	}
	require.GreaterOrEqual(t, best, 0, "%s is in no layer", folder)
	return best
}

// sourceFiles lists the Go files under a folder that are not tests, whatever their build tags.
func sourceFiles(t *testing.T, root string) []string {
	var paths []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "build", "testdata"}, entry.Name()) {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			paths = append(paths, filepath.ToSlash(path))
		}
		return nil
	})
	require.NoError(t, err)
	return paths
}

func TestNoImportPointsUp(t *testing.T) {
	t.Chdir("..")
	imports := 0
	for _, path := range sourceFiles(t, ".") {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			name, err := strconv.Unquote(spec.Path.Value)
			require.NoError(t, err)
			imported, ours := strings.CutPrefix(name, module)
			if !ours {
				continue
			}
			imports++
			if layerOf(t, imported) > layerOf(t, filepath.ToSlash(filepath.Dir(path))) {
				t.Errorf("%s imports %s, which is in a higher layer", path, imported)
			}
		}
	}
	require.Greater(t, imports, 100)
}

func TestEverySubjectIsALayer(t *testing.T) {
	subjects, err := os.ReadDir(".")
	require.NoError(t, err)
	subjects = slices.DeleteFunc(subjects, func(entry fs.DirEntry) bool { return !entry.IsDir() })
	require.LessOrEqual(t, len(subjects), 10)
	for _, subject := range subjects {
		inSubject := func(layer string) bool { return strings.HasPrefix(layer+"/", "internal/"+subject.Name()+"/") }
		require.True(t, slices.ContainsFunc(layers, inSubject), subject.Name())
	}
}
