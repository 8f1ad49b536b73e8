package analysis

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// Load returns the profile that a file holds, or the profile of the recording
// that it holds.
func Load(path string, policy attribution.Policy) (*profile.Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	p, err := read(bufio.NewReader(file), policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func read(in *bufio.Reader, policy attribution.Policy) (*profile.Profile, error) {
	prefix, err := in.Peek(recording.PrefixSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if recording.IsRecording(prefix) {
		return Replay(in, policy)
	}
	p, err := profile.Parse(in)
	if err != nil {
		return nil, fmt.Errorf("this is neither a recording nor a whole profile: %w", err)
	}
	if policy != attribution.CriticalPath {
		return nil, errors.New("a profile's waits are blamed already; to blame them anew, save a recording with 'gpublame record --keep FILE'")
	}
	_, err = pprofout.ReadTotals(p)
	return p, err
}
