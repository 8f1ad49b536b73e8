package record

import (
	"fmt"

	"github.com/google/pprof/profile"

	"gpublame/internal/outfile"
	"gpublame/internal/recording"
	"gpublame/internal/target"
)

// outputs are the files of a run. A failure to write one spares the other.
type outputs struct {
	profile   *outfile.File
	recording *outfile.File // nil without --keep
	writer    *recording.Writer
	keepError error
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
	o := new(outputs)
	var err error
	if o.profile, err = outfile.Create(options.Output); err != nil {
		return nil, err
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

func (o *outputs) keep(chunk *recording.Chunk) {
	if o.writer != nil && o.keepError == nil {
		o.keepError = o.writer.Write(chunk)
	}
}

func (o *outputs) commitProfile(p *profile.Profile) error {
	if err := p.Write(o.profile); err != nil {
		return fmt.Errorf("the profile was not saved: %w", err)
	}
	return o.profile.Commit()
}

func (o *outputs) commitRecording() error {
	if o.writer == nil {
		return nil
	}
	if o.keepError == nil {
		o.keepError = o.writer.Close()
	}
	if o.keepError != nil {
		return fmt.Errorf("the recording was not saved: %w", o.keepError)
	}
	return o.recording.Commit()
}

func (o *outputs) discard() {
	o.profile.Discard()
	if o.recording != nil {
		o.recording.Discard()
	}
}
