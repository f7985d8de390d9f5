package images

import (
	"cmp"
	"log/slog"
	"slices"
)

// splits are the folders of the training and the test images. Either may be nil.
type splits struct{ train, test *folder }

// A candidate is a folder whose name could be that of a split. A name alone does not
// settle that, because "train" and "test tube" are also classes.
type candidate struct {
	*folder
	splitName
}

// findSplits finds neither split if the folders in dir are classes.
func findSplits(dir *folder) splits {
	var candidates []candidate
	for _, f := range dir.folders {
		name := parseSplitName(f.name())
		if name.role != noRole {
			candidates = append(candidates, candidate{f, name})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Compare(preference(a.name()), preference(b.name()))
	})

	var found splits
	var classless *folder
	for _, c := range candidates {
		paired := c.hasCounterpart(candidates, len(dir.folders))
		switch {
		case len(c.folders) == 0:
			if paired && c.role == training && len(candidates) == len(dir.folders) {
				classless = c.folder
			}
		case !paired && !isUsualName(c.name()):
			// It is a class, with folders of its own.
		case c.role == training:
			found.train = cmp.Or(found.train, c.folder)
		case isUsualName(c.name()), found.train == nil, overlap(c.classNames(), found.train.classNames()):
			// The classes must match, since a folder such as test1/unknown holds images to predict.
			found.test = cmp.Or(found.test, c.folder)
		}
	}
	// A training split without classes cannot be read, but it must not pass for a class.
	found.train = cmp.Or(found.train, classless)
	return found
}

// hasCounterpart reports whether another candidate is a different split of the same data.
// Their names must be alike, as seg_train and seg_test are. If the candidates are most of
// that many folders, it is enough that they have a class in common.
func (c candidate) hasCounterpart(candidates []candidate, folders int) bool {
	areMost := 2*len(candidates) > folders
	for _, other := range candidates {
		if other.role == c.role {
			continue
		}
		if other.rest == c.rest || (areMost && overlap(c.classNames(), other.classNames())) {
			return true
		}
	}
	return false
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// log says which of the folders in dir were taken for splits, and which were left out.
func (s splits) log(dir *folder, log *slog.Logger) {
	taken := []any{"train", s.train.path}
	if s.test != nil {
		taken = append(taken, "test", s.test.path)
	}
	log.Info("taking folders as splits, by their names", taken...)
	for _, f := range dir.folders {
		role := parseSplitName(f.name()).role
		switch {
		case f == s.train, f == s.test:
		case role == noRole:
			log.Warn("leaving out a folder beside the splits; if they are all classes, rename the training folder",
				"folder", f.path)
		case len(f.folders) == 0, s.test == nil:
			log.Warn("leaving out a split that has no folder for each class", "folder", f.path)
		default:
			log.Info("leaving out a further split", "folder", f.path)
		}
	}
}
