package datafile_test

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trainer/trainer/internal/data/cell"
	"github.com/trainer/trainer/internal/data/datafile"
	"github.com/trainer/trainer/internal/data/datafile/datafiletest"
)

func zipOf(names ...string) string {
	members := map[string][]byte{}
	for _, name := range names {
		members[name] = nil
	}
	return string(datafiletest.NPZ(members))
}

func tarOf(t *testing.T, name string) string {
	var file bytes.Buffer
	archive := tar.NewWriter(&file)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: name}))
	require.NoError(t, archive.Close())
	return file.String()
}

const arffRows = "@data\n0.5,1.5,1\n2.5,3.5,2\n"

func TestAForeignFormatIsNamedWithItsRemedy(t *testing.T) {
	for _, c := range []struct{ file, message string }{
		{zipOf("photos/cat/1.png"), "a zip archive, .* unzip"},
		{zipOf("table.csv")[:40], "not a whole zip"},
		{zipOf("[Content_Types].xml", "xl/workbook.xml"), "an Excel workbook, .* as CSV"},
		{zipOf("mimetype", "content.xml"), "OpenDocument .* as CSV"},
		{zipOf("data/data.pkl", "data/version"), "torch.save, .* numpy.savez"},
		{tarOf(t, "table.csv"), "a tar archive, .* tar -xf"},
		{string(datafiletest.Gzip([]byte(tarOf(t, "table.csv")))), "a tar archive"},
		{"BZh91AY&SY\x12\x34\x56\x78\x00\x00", "bzip2 .* bunzip2"},
		{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00", "Excel .xls .* as CSV"},
		{"\x80\x04\x95\x10\x00\x00\x00", "a Python pickle, .* numpy.savez"},
		{"\x89HDF\r\n\x1a\n\x00", "HDF5 .* numpy.savez"},
		{"[\n" + strings.Repeat(`{"size": 1, "kind": "a"},`, 500), `JSON, .*read_json\(FILE\)`},
		{"\ufeff{\"size\": 1}\r\n{\"size\": 2}\r\n", "JSON lines, .*lines=True"},
		{`<?xml version="1.0"?><rows/>`, "XML, .*read_xml"},
		{"version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"},
		{"-1 1:0.14 3:0.56\n+1 2:1e-3\n", "LIBSVM .*load_svmlight_file"},
		{"# by a program\r\n3 qid:1 1:1 # first\r\n0\r\n", "LIBSVM"},
		{"1,2" + strings.Repeat(" 123:0.456", 1000), "LIBSVM"},
		{"% a \"comment\"\n\n@RELATION toy\n@ATTRIBUTE a REAL\n" + arffRows, "an ARFF file, .* after @data"},
		{strings.Repeat("% a long comment\r\n", 500) + "@relation toy\n" + arffRows, "an ARFF file"},
	} {
		_, err := datafiletest.ReadBytes(t, []byte(c.file), datafile.Options{})
		require.Error(t, err, c.message)
		require.Regexp(t, "data: .*"+c.message, err.Error())
	}
}

func TestATableIsNotTakenForAForeignFormat(t *testing.T) {
	for _, name := range []string{"BZh", "MATLAB score", "GIF89a", "BMI", "[mm]", "{size}", "% fat", "RDX"} {
		e, err := datafiletest.ReadBytes(t, []byte(name+",label\n1.5,a\n2.5,b\n"), datafile.Options{})
		require.NoError(t, err, name)
		require.Equal(t, []string{cell.Fold(name)}, e.Columns)
	}
}

func TestASimpleARFFFileIsATableIfItsLabelIsKnown(t *testing.T) {
	file := []byte("@relation toy\n@attribute a real\n@attribute b real\n@attribute kind integer\n" + arffRows)
	e, err := datafiletest.ReadBytes(t, file, datafile.Options{Label: "3"})
	require.NoError(t, err)
	require.Equal(t, []string{"1", "2"}, datafiletest.ContentsOf(e).Labels)

	_, err = datafiletest.ReadBytes(t, file, datafile.Options{Label: "kind"})
	require.ErrorContains(t, err, "an ARFF file")

	file = []byte("@relation toy\n@attribute class string\n@attribute a real\n@data\nu,0.5\nv,1.5\n")
	e, err = datafiletest.ReadBytes(t, file, datafile.Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"u", "v"}, datafiletest.ContentsOf(e).Labels)
}
