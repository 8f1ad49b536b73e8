package load

import (
	"io"
	"os"

	"gpublame/internal/present/screen"
)

// withProgress opens files for read. If that takes long, a terminal on stderr shows how far it has come.
func withProgress(paths []string, label string, read func(files []io.Reader) error) error {
	var files []io.Reader
	var size int64
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		files, size = append(files, file), size+info.Size()
	}
	bar := screen.StartBar(os.Stderr, label, size)
	defer bar.Finish()
	for i, file := range files {
		files[i] = io.TeeReader(file, bar)
	}
	return read(files)
}
