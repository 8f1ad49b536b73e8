package analysis

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/internal/progress"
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
	err := progress.ReadFile(path, "reading", func(in io.Reader) (err error) {
		if loaded, err = read(bufio.NewReader(in), policy); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return loaded, nil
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
