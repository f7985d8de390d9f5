package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// The bundle's other programs repeat most of trainer's code and all of its kernels. With trainer
// as zstd's dictionary, they take a third of the room that gzip would give them.
const (
	dictionaryFile = "trainer"
	dictionaryID   = 1
	archiveFile    = "programs.tar.zst"
	window         = 128 << 20 // A match may lie this far back, which reaches all of the dictionary.
)

func pack(bundle string, programs []string) error {
	dictionary, err := os.ReadFile(filepath.Join(bundle, dictionaryFile))
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range programs {
		err := moveInto(writer, filepath.Join(bundle, name))
		if err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderDictRaw(dictionaryID, dictionary),
		zstd.WithWindowSize(window),
		zstd.WithEncoderLevel(zstd.SpeedBestCompression),
		zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(bundle, archiveFile), encoder.EncodeAll(archive.Bytes(), nil), 0o644)
}

func moveInto(archive *tar.Writer, path string) error {
	contents, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: filepath.Base(path), Mode: 0o755, Size: int64(len(contents))}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := archive.Write(contents); err != nil {
		return err
	}
	return os.Remove(path)
}

// unpack writes each program that the folder does not have already.
func unpack(bundle, folder string) error {
	archive, err := decompress(bundle)
	if err != nil {
		return err
	}
	reader := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		contents, err := io.ReadAll(reader)
		if err != nil {
			return err
		}
		path := filepath.Join(folder, filepath.Base(header.Name))
		present, _ := os.ReadFile(path) // A file that cannot be read is written.
		if bytes.Equal(present, contents) {
			continue
		}
		if err := os.WriteFile(path, contents, 0o755); err != nil {
			return err
		}
	}
}

func decompress(bundle string) ([]byte, error) {
	dictionary, err := os.ReadFile(filepath.Join(bundle, dictionaryFile))
	if err != nil {
		return nil, err
	}
	compressed, err := os.ReadFile(filepath.Join(bundle, archiveFile))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, dictionary))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	archive, err := decoder.DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("%s can be unpacked only beside the %s that came with it: %w", archiveFile, dictionaryFile, err)
	}
	return archive, nil
}
