package images

import (
	"regexp"
	"slices"
	"strings"
)

// A role is what a folder's name says that its images are for.
type role int

const (
	noRole role = iota
	training
	testing
	// Validation images are the test data if there is no other.
	validation
)

var roleOfWord = map[string]role{
	"train": training, "training": training, "trainval": training, "trn": training,

	"test": testing, "tests": testing, "testing": testing, "tst": testing,

	"val": validation, "valid": validation, "validate": validation, "validating": validation,
	"validation": validation, "eval": validation, "evaluate": validation, "evaluation": validation,
	"dev": validation, "devel": validation, "development": validation,
	"holdout": validation, "heldout": validation,
}

// filler is a pattern for the words that add nothing to the name of a split.
const filler = `sets?|data|datasets?|images?|imgs?|pics?|pictures?|photos?|files?|folder|dir|split`

var (
	// wordPattern finds the words of a name in any style, such as seg_train, TestSet or val2017.
	wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\p{Lo}+`)
	// fillerPattern matches filler at either end of a word, as in trainset.
	fillerPattern = regexp.MustCompile(`^(` + filler + `)+|(` + filler + `)+$`)
	twoWordRoles  = strings.NewReplacer("hold out", "holdout", "held out", "heldout")
)

// A splitName is what a folder's name says about it.
type splitName struct {
	role role
	// rest has the name's other words, without filler or numbers. It is "seg" for seg_train.
	rest string
}

func parseSplitName(name string) splitName {
	spaced := strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " "))
	spaced = twoWordRoles.Replace(spaced)
	var parsed splitName
	var rest []string
	for word := range strings.FieldsSeq(spaced) {
		word = fillerPattern.ReplaceAllString(word, "")
		switch {
		case parsed.role == noRole && roleOfWord[word] != noRole:
			parsed.role = roleOfWord[word]
		case word != "":
			rest = append(rest, word)
		}
	}
	parsed.rest = strings.Join(rest, " ")
	return parsed
}

// usualNames are preferred to any other name of a split, in this order.
var usualNames = []string{"train", "training", "test", "testing", "val", "valid", "validation"}

// preference is lowest for the name that is taken, among several that could be a split.
func preference(name string) int {
	usual := slices.Index(usualNames, strings.ToLower(name))
	if usual >= 0 {
		return usual
	}
	return len(usualNames) + int(parseSplitName(name).role)
}

func isUsualName(name string) bool { return slices.Contains(usualNames, strings.ToLower(name)) }
