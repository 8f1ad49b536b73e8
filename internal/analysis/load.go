package analysis

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/internal/present/screen"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// File is the profile that a file holds, or that of the recording that it holds.
type File struct {
	*profile.Profile
	IsRecording bool
}

// Load reads a profile or replays a recording. If that takes long, a terminal on
// stderr shows how far it has come.
func Load(path string, policy attribution.Policy) (*File, error) {
	var loaded *File
	err := screen.ReadFile(path, "reading", func(in io.Reader) (err error) {
		loaded, err = readNamed(path, in, policy)
		return err
	})
	return loaded, err
}

// loadQuietly is Load with no progress bar.
func loadQuietly(path string, policy attribution.Policy) (*File, error) {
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
	prefix, err := in.Peek(recording.PrefixSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if recording.IsRecording(prefix) {
		p, err := Replay(in, policy)
		if err == nil {
			err = checkSamples(p)
		}
		return &File{p, true}, err
	}
	if len(prefix) == 0 {
		return nil, errors.New("the file is empty")
	}
	p, err := readProfile(in)
	if err != nil {
		return nil, err
	}
	if policy != attribution.CriticalPath {
		return nil, errors.New("a profile's waits are blamed already; to blame them anew, save a recording with 'gpublame record --keep FILE'")
	}
	if _, err := pprofout.ReadTotals(p); err != nil {
		return nil, err
	}
	return &File{Profile: p}, checkSamples(p)
}
