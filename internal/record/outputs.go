package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/google/pprof/profile"
	"golang.org/x/term"

	"gpublame/attribution/event"
	"gpublame/internal/capture/target"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// outputs are the files of a run. A failure to write one spares the other.
type outputs struct {
	profile   *outfile.File // nil with --every
	recording *outfile.File // nil without --keep
	writer    *recording.Writer
	kept      limitedFile
	keepError error
	revealed  bool // the recording has taken its place
}

var errAtLimit = errors.New("the recording has reached its limit")

// limitedFile refuses a write that would take it past its limit, if it has one.
type limitedFile struct {
	file        *outfile.File
	size, limit int64
}

func (f *limitedFile) Write(block []byte) (int, error) {
	f.size += int64(len(block))
	if f.limit > 0 && f.size > f.limit {
		return 0, errAtLimit
	}
	return f.file.Write(block)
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
	if options.TakesStdout && term.IsTerminal(int(os.Stdout.Fd())) {
		return nil, errors.New("profiles and recordings are binary; name a file in place of -, or redirect stdout")
	}
	o := &outputs{}
	var err error
	// Periods take the place of the one profile.
	if options.Service.Every == 0 {
		if o.profile, err = outfile.Create(options.Output, outfile.Profile); err != nil {
			return nil, err
		}
	}
	if options.Keep == "" {
		return o, nil
	}
	if o.recording, err = outfile.Create(options.Keep, outfile.Recording); err == nil {
		o.kept = limitedFile{file: o.recording, limit: options.KeepLimit}
		o.writer, err = recording.NewWriter(&o.kept)
	}
	if err != nil {
		o.discard()
		return nil, err
	}
	return o, nil
}

// begin is told that the program has started. A recording that would replace another
// waits for the first CUDA call.
func (o *outputs) begin() {
	if o.recording == nil {
		return
	}
	// The recording must not take the last of the disk from the profile.
	if o.profile != nil {
		o.profile.Reserve(1 << 20)
	}
	if len(o.recording.Displaced()) == 0 {
		o.reveal()
	}
}

// reveal lets the recording grow in its place, so that it outlasts a gpublame that is killed.
func (o *outputs) reveal() {
	o.revealed, o.keepError = true, cmp.Or(o.keepError, o.recording.Reveal())
	o.pair()
}

// pair gives the profile and the recording the same tag, if either has had to take one, so
// that namesakes are of one run.
func (o *outputs) pair() {
	if o.profile != nil && o.recording != nil && o.profile.Tag() != o.recording.Tag() {
		tag := cmp.Or(o.recording.Tag(), o.profile.Tag())
		o.profile.Divert(tag)
		o.recording.Divert(tag)
	}
}

func (o *outputs) keep(chunk *recording.Chunk) {
	if o.writer != nil && o.keepError == nil {
		if o.keepError = o.writer.Write(chunk); errors.Is(o.keepError, errAtLimit) {
			fmt.Fprintf(os.Stderr, "gpublame: %s has reached --keep-limit, and ends here. Profiles go on.\n", event.Printable(o.recording.Path()))
		}
	}
	if o.writer != nil && !o.revealed && showsCUDA(chunk) {
		o.reveal()
	}
}

// notices say which files have other names than were asked for.
func (o *outputs) notices() (notices []string) {
	for _, file := range o.files() {
		if notice := file.Notice(); notice != "" {
			notices = append(notices, notice)
		}
	}
	return notices
}

func (o *outputs) files() []*outfile.File {
	return slices.DeleteFunc([]*outfile.File{o.profile, o.recording}, func(file *outfile.File) bool { return file == nil })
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
		o.pair()
		return o.profile.Path(), nil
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
	if o.keepError != nil && !errors.Is(o.keepError, errAtLimit) {
		return fmt.Errorf("the recording stops early: %w", o.keepError)
	}
	return o.recording.Commit()
}

func (o *outputs) discard() {
	for _, file := range o.files() {
		file.Discard()
	}
}
