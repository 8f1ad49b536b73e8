package record

import (
	"os"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/internal/platform/outfile"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// This file keeps a run with no CUDA call, such as a failed start, from displacing one that had some.

func (o *outputs) spareEarlierRun() {
	if o.profile != nil && slices.ContainsFunc(o.profile.Displaced(), profileHasCUDA) ||
		o.recording != nil && slices.ContainsFunc(o.recording.Displaced(), recordingHasCUDA) {
		for _, file := range o.files() {
			file.Divert(outfile.NoCUDA)
		}
	}
}

// profileHasCUDA is true too of one that this version cannot read.
func profileHasCUDA(path string) bool {
	content, _ := os.ReadFile(path)
	if len(content) == 0 {
		return false
	}
	p, err := profile.ParseData(content)
	if err != nil {
		return true
	}
	totals, err := pprofout.ReadTotals(p)
	return err != nil || totals.UsedCUDA
}

// recordingHasCUDA is true too of one that this version cannot read.
func recordingHasCUDA(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	reader, err := recording.NewReader(file)
	if err != nil {
		return true
	}
	for chunk := range reader.Chunks {
		if showsCUDA(chunk) {
			return true
		}
	}
	_, err = reader.Result()
	return err != nil
}

func showsCUDA(chunk *recording.Chunk) bool {
	return len(chunk.Events.Calls) > 0 || chunk.Run != nil && chunk.Run.UsedCUDA
}
