package madeup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"gpublame/internal/recording"
)

// Save writes one recording into a folder or, if the ranks do not share a clock, one for each.
func (s *Simulated) Save(folder string) (paths []string, err error) {
	save := func(name string, ranks ...int) error {
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		paths = append(paths, file.Name())
		return errors.Join(s.Record(file, ranks...), file.Close())
	}
	if !s.HasOwnClocks && !s.HasWallClocks {
		err = save("job.rec")
		return paths, err
	}
	for rank := 0; rank < s.Ranks && err == nil; rank++ {
		err = save(fmt.Sprintf("job.r%d.rec", rank), rank)
	}
	return paths, err
}

// Reopened records a job in memory, and returns the recording's reader.
func Reopened(t testing.TB, record func(io.Writer) error) *recording.Reader {
	t.Helper()
	var file bytes.Buffer
	if err := record(&file); err != nil {
		t.Fatal(err)
	}
	reader, err := recording.NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	return reader
}
