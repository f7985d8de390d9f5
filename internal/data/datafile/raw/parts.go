package raw

import (
	"context"
	"log/slog"

	"github.com/trainer/trainer/internal/formats/schema"
)

// A Task is what a model does with an example.
type Task string

const (
	Classify Task = "classify"
	Regress  Task = "regress"
)

// Options say how to read examples. The zero value reads training data.
type Options struct {
	// Like, if set, describes the training data, which these examples must match.
	Like *schema.Schema
	// Training says that the examples are to be trained on, although Like is set. Their
	// pictures are then scaled to its size, and not framed.
	Training bool
	// Unlabelled asks for features only.
	Unlabelled bool
	// Label is a table's label column: its name, its number from 1, or "last".
	Label string
	// Task is Classify, Regress, or empty to go by the labels.
	Task Task
	// Ignore and Categorical list a table's columns to skip, and to take for categories.
	// ID names one whose cells are wanted as they are. All three go by name or number.
	Ignore, Categorical []string
	ID                  string
	// CodesAreCategories takes numbers for categories if their column is named like store_id.
	CodesAreCategories bool
	// IDs is for a model that looks every category up in a table, as a factorization machine
	// does. Whole numbers are then categories too, unless Categorical says which are.
	IDs bool
	// IDsIfRatings sets IDs for a table that is clearly one of user, item and rating.
	IDsIfRatings bool
	// HashBuckets, if set, hashes every category to one of that many ids. It implies IDs.
	HashBuckets int
	// Encoding, if set, names that of a text file.
	Encoding string
	// ImageSize, if set, is the side to which a folder's training images are scaled.
	ImageSize int
	// SkipUnreadable leaves out the pictures that cannot be read, which are otherwise an error.
	SkipUnreadable bool
	// Log, if set, is told what was skipped or guessed.
	Log *slog.Logger `json:"-"`
	// Stream, if set, takes the examples of a table or of pictures in the place of memory.
	// The other fields, as JSON, name the copy that it keeps.
	Stream Streamer `json:"-"`
}

// WantsIDs reports whether IDs is set or implied.
func (o Options) WantsIDs() bool { return o.IDs || o.HashBuckets > 0 }

// Logger returns Log. If that is nil, it returns a logger that discards everything.
func (o Options) Logger() *slog.Logger {
	if o.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return o.Log
}

// A Part reads one set of examples.
type Part func(context.Context, Options) (*Examples, error)

// Parts are the training and the test examples that a file or a folder holds. One of
// the two may be nil. Examples that are not marked as either are Train.
type Parts struct {
	Train, Test Part
	// Arrays says that Test has no use for Options.Like, so both can be read at once.
	Arrays bool
}

// Scored returns the part to score a model on: Test if there is one, and otherwise Train.
func (p Parts) Scored() Part {
	if p.Test != nil {
		return p.Test
	}
	return p.Train
}

// Then returns parts that read the same examples, and pass the result through change.
func (p Parts) Then(change func(*Examples, error) (*Examples, error)) Parts {
	wrap := func(read Part) Part {
		if read == nil {
			return nil
		}
		return func(ctx context.Context, o Options) (*Examples, error) {
			return change(read(ctx, o))
		}
	}
	p.Train = wrap(p.Train)
	p.Test = wrap(p.Test)
	return p
}
