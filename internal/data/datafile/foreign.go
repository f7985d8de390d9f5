package datafile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// This file recognises the formats that trainer does not read, to say what to do about
// them. None of its checks may match a CSV file that can be read.

// foreign returns the error for a format that has no reader.
func foreign(name, remedy string) error {
	return fmt.Errorf("it is %s, which trainer does not read; %s", name, remedy)
}

// withPandas is the remedy for a table that a function of pandas reads.
func withPandas(call string) string {
	return "convert it to CSV, as with pandas." + call + `.to_csv("data.csv", index=False)`
}

func unpackWith(command string) string {
	return "unpack it with " + command + ", and name the file or the folder that comes out"
}

const (
	saveSheet  = "save the sheet as CSV"
	saveArrays = "load it in Python, and save its arrays with numpy.savez(FILE, x=features, y=labels)"
	saveFromR  = `load it in R, and save the table with write.csv(table, "data.csv", row.names=FALSE)`
)

// binaryFormats are known by the bytes that they have at an offset. The first that matches is taken.
var binaryFormats = []struct {
	offset       int
	magic        string
	name, remedy string
}{
	{257, "ustar", "a tar archive", unpackWith("tar -xf")},
	{0, "BZh", "a bzip2 file", unpackWith("bunzip2")},
	{0, "\xfd7zXZ\x00", "an xz file", unpackWith("unxz")},
	{0, "\x28\xb5\x2f\xfd", "a Zstandard file", unpackWith("unzstd")},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive", unpackWith("7z x")},
	{0, "Rar!\x1a\x07", "a RAR archive", unpackWith("unrar x")},
	{0, "\xd0\xcf\x11\xe0", "an Excel .xls workbook or another Office file", saveSheet},
	{0, "MATLAB ", "a MATLAB file", saveArrays},
	{0, "\x89HDF", "an HDF5 file", saveArrays},
	{0, "SQLite format 3", "an SQLite database", `export a table with sqlite3 -header -csv FILE "select * from TABLE"`},
	{0, "ARROW1", "a Feather (Arrow) file", withPandas("read_feather(FILE)")},
	{0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a file of PyTorch's torch.save", saveArrays},
	{0, "\x80", "a Python pickle", saveArrays + ", or its table as CSV"},
	{0, "RDX", "an RData file", saveFromR},
	{0, "X\n\x00\x00\x00", "an RDS file", saveFromR},
	{0, "$FL", "an SPSS file", withPandas("read_spss(FILE)")},
	{0, "<stata_dta>", "a Stata file", withPandas("read_stata(FILE)")},
	{12, "\xc2\xea\x81\x60", "a SAS file", withPandas("read_sas(FILE)")},
}

// refuseForeign returns an error if a file that starts with those bytes is in a foreign format.
func refuseForeign(start []byte) error {
	if !isBinary(start) {
		return refuseForeignText(withoutByteOrderMark(start))
	}
	for _, format := range binaryFormats {
		if len(start) > format.offset && bytes.HasPrefix(start[format.offset:], []byte(format.magic)) {
			return foreign(format.name, format.remedy)
		}
	}
	return nil
}

func refuseForeignText(text []byte) error {
	documents := countJSONDocuments(text)
	switch {
	case documents == 1:
		return foreign("JSON", withPandas("read_json(FILE)"))
	case documents > 1:
		return foreign("JSON lines", withPandas("read_json(FILE, lines=True)"))
	case bytes.HasPrefix(text, []byte("<?xml")):
		return foreign("XML", withPandas("read_xml(FILE)"))
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return errors.New("it is a Git LFS pointer; fetch the file itself with git lfs pull")
	case isLIBSVM(text):
		return foreign("a LIBSVM (SVMlight) file",
			"load it with sklearn.datasets.load_svmlight_file, and save it with numpy.savez(FILE, x=x.toarray(), y=y)")
	}
	return nil
}

// isBinary reports whether a file cannot be text: it has a zero byte, and is not UTF-16.
func isBinary(start []byte) bool {
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	return !isUTF16 && bytes.IndexByte(start, 0) >= 0
}

func withoutByteOrderMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// countJSONDocuments counts the objects and arrays in a text, of which the last may be
// cut short. It returns zero if the text has anything else.
func countJSONDocuments(text []byte) int {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for count := 0; ; count++ {
		rest := bytes.TrimSpace(text[decoder.InputOffset():])
		if len(rest) == 0 {
			return count
		}
		if rest[0] != '{' && rest[0] != '[' {
			return 0
		}
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return count + 1
		}
		if err != nil {
			return 0
		}
	}
}

// libsvmRow matches labels, any pairs of an index and a value, and any comment.
var libsvmRow = regexp.MustCompile(`^[-+]?[0-9][-+0-9.,eE]*(\s+(qid|[0-9]+):[-+0-9.eE]+)*\s*(#.*)?$`)

// isLIBSVM reports whether every line is a row of that format, and some row has a pair.
func isLIBSVM(text []byte) bool {
	// The sample may end in the middle of a pair.
	text = text[:bytes.LastIndexAny(text, " \t\r\n")+1]
	hasPair := false
	for _, line := range bytes.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		match := libsvmRow.FindSubmatch(line)
		if match == nil {
			return false
		}
		hasPair = hasPair || match[1] != nil
	}
	return hasPair
}

// refuseForeignZip returns an error unless a zip file is whole, and has a NumPy array in it.
func refuseForeignZip(path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("not a whole zip or .npz file: %w", err)
	}
	defer func() { _ = archive.Close() }()
	has := func(suffix string) bool {
		return slices.ContainsFunc(archive.File, func(member *zip.File) bool {
			return strings.HasSuffix("/"+strings.ToLower(member.Name), suffix)
		})
	}
	switch {
	case has(".npy"):
		return nil
	case has("/xl/workbook.xml"), has("/xl/workbook.bin"):
		return foreign("an Excel workbook", saveSheet)
	case has("/[content_types].xml"):
		return foreign("an Office document", "if it has a table, save it as CSV")
	case has("/mimetype") && has("/content.xml"):
		return foreign("an OpenDocument spreadsheet or document", saveSheet)
	case has("/data.pkl") && has("/version"):
		return foreign("a file of PyTorch's torch.save", saveArrays)
	}
	return foreign("a zip archive", unpackWith("unzip"))
}
