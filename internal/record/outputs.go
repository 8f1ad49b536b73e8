package record

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/google/pprof/profile"

	"gpublame/internal/capture/target"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// outputs are the files of a run. A failure to write one spares the other.
type outputs struct {
	profilePath string
	profile     *outfile.File // nil with --every
	recording   *outfile.File // nil without --keep
	writer      *recording.Writer
	keepError   error
}

func createOutputs(options Options, program target.Program) (*outputs, error) {
	if options.Keep != "" && outfile.SamePath(options.Output, options.Keep) {
		return nil, fmt.Errorf("the profile and the recording would both be written to %s", options.Keep)
	}
	for _, path := range []string{options.Output, options.Keep} {
		if path != "" && outfile.SamePath(path, program.Path) {
			return nil, fmt.Errorf("cannot write to %s: it is the program to be recorded", path)
		}
	}
	o := &outputs{profilePath: options.Output}
	var err error
	// Periods take the place of the one profile.
	if options.Service.Every == 0 {
		if o.profile, err = outfile.Create(options.Output); err != nil {
			return nil, err
		}
	}
	if options.Keep == "" {
		return o, nil
	}
	if o.recording, err = outfile.Create(options.Keep); err == nil {
		o.writer, err = recording.NewWriter(o.recording)
	}
	if err != nil {
		o.discard()
		return nil, err
	}
	return o, nil
}

// begin is told that the program has started. From then on the recording grows in
// its place, so that it outlasts a gpublame that is killed.
func (o *outputs) begin() {
	if o.recording == nil {
		return
	}
	// The recording must not take the last of the disk from the profile.
	if o.profile != nil {
		o.profile.Reserve(1 << 20)
	}
	o.keepError = o.recording.Reveal()
}

func (o *outputs) keep(chunk *recording.Chunk) {
	if o.writer != nil && o.keepError == nil {
		o.keepError = o.writer.Write(chunk)
	}
}

// commitProfile returns where the profile is. If its own place fails, as on a full
// disk, that is elsewhere: the run may have taken days.
func (o *outputs) commitProfile(p *profile.Profile) (string, error) {
	if o.profile == nil {
		return "", nil
	}
	err := pprofout.Write(o.profile, p)
	if err == nil {
		err = o.profile.Commit()
	}
	if err == nil {
		return o.profilePath, nil
	}
	if errors.Is(err, syscall.EPIPE) {
		return "", err
	}
	return pprofout.Rescue(p, err)
}

func (o *outputs) commitRecording() error {
	if o.writer == nil {
		return nil
	}
	if o.keepError == nil {
		o.keepError = o.writer.Close()
	}
	if o.keepError != nil {
		return fmt.Errorf("the recording stops early: %w", o.keepError)
	}
	return o.recording.Commit()
}

func (o *outputs) discard() {
	if o.profile != nil {
		o.profile.Discard()
	}
	if o.recording != nil {
		o.recording.Discard()
	}
}
