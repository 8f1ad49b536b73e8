// Package load reads profiles, recordings and traces, one or many, into a run.
package load

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"gpublame/attribution"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/source"
	"gpublame/internal/torchtrace"
	"gpublame/pprofout"
)

// File is the run that a profile or a recording holds.
type File struct {
	*run.Run
	IsRecording bool // or a trace: it can be replayed

	tracedProcess string // of a trace
}

// One reads a profile or replays a recording. If that takes long, a terminal on
// stderr shows how far it has come.
func One(path string, policy attribution.Policy) (*File, error) {
	var loaded *File
	err := withProgress([]string{path}, "reading "+path, func(files []io.Reader) (err error) {
		loaded, err = readNamed(path, files[0], policy)
		return err
	})
	return loaded, err
}

// quietly is One with no progress bar.
func quietly(path string, policy attribution.Policy) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	return readNamed(path, in, policy)
}

func readNamed(path string, in io.Reader, policy attribution.Policy) (*File, error) {
	file, err := read(bufio.NewReaderSize(in, 256<<10), policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func read(in *bufio.Reader, policy attribution.Policy) (*File, error) {
	prefix, err := in.Peek(source.PrefixSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if source.Recognizes(prefix) {
		return replay(in, policy)
	}
	if len(prefix) == 0 {
		return nil, errors.New("the file is empty")
	}
	r, err := pprofout.Read(in)
	if err != nil {
		return nil, err
	}
	if policy != attribution.CriticalPath {
		return nil, errors.New("a profile's waits are blamed already; to blame them anew, save a recording with 'gpublame record --keep FILE'")
	}
	return &File{Run: r}, nil
}

func replay(in io.Reader, policy attribution.Policy) (*File, error) {
	chunks, err := source.Open(in)
	if err != nil {
		return nil, err
	}
	file := &File{IsRecording: true}
	if trace, ok := chunks.(*torchtrace.Reader); ok {
		file.tracedProcess = trace.Process()
	}
	if file.Run, err = analysis.ReplaySource(chunks, policy); err != nil {
		return nil, err
	}
	return file, file.CheckSize()
}
