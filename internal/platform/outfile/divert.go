package outfile

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// This file finds an output another name, when its own holds what must not be replaced.

// NoCUDA is the tag of the files of a run that made no CUDA call, where they would
// have replaced those of one that did.
const NoCUDA = "no-cuda"

// aimAt makes a path the target, if what is there may be replaced.
func (f *File) aimAt(target string) error {
	f.target, f.present, f.old = target, nil, nil
	present, err := os.Lstat(target)
	if err != nil || f.kind == Fresh {
		return nil //nolint:nilerr // nothing is there to be replaced
	}
	// Both are looked at before they are read, so that any later change shows.
	old, _ := os.Lstat(target + oldSuffix)
	if err := checkReplaceable(target); err != nil {
		return err
	}
	if err := f.kind.check(target); err != nil {
		return err
	}
	if present.Size() > 0 {
		if err := f.kind.check(target + oldSuffix); err != nil {
			return fmt.Errorf("cannot keep the present file: %w", err)
		}
	}
	f.present, f.old = present, old
	return nil
}

// Divert puts a tag in the name of an output that is not in place yet.
func (f *File) Divert(tag string) {
	if f.target == "" || tag == f.tag {
		return
	}
	_ = f.draft.Close()
	f.path, f.tag, f.draft = Tagged(f.wanted, tag), tag, nil
	// A run's own tag may be that of an earlier run too, in another container.
	if f.aimAt(f.path) != nil || tag != NoCUDA || f.present != nil && !f.present.ModTime().Before(f.created) {
		f.present = nil
	}
}

// place is replace, under the first name that nobody else has taken.
func (f *File) place(file *os.File) (*os.File, error) {
	for attempt := 1; ; attempt++ {
		named, err := f.replace(file)
		if err == nil {
			_ = f.draft.Close()
		}
		if !errors.Is(err, errTaken) {
			return named, err
		}
		f.Divert(runTag(attempt))
	}
}

// runTag is the same for all of a run's files, which shows that they belong together.
func runTag(attempt int) string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(strings.ReplaceAll(host, "/", "_"), ".")
	tag := fmt.Sprintf("%s-%d", host, os.Getpid())
	if attempt > 1 {
		tag += fmt.Sprint("-", attempt)
	}
	return tag
}

// Path returns where the output is, or is to be.
func (f *File) Path() string { return f.path }

// Tag returns what has been put in the output's name, if anything.
func (f *File) Tag() string { return f.tag }

// Displaced returns the files that the output would move or delete.
func (f *File) Displaced() []string {
	if f.target == "" || f.present == nil || f.present.Size() == 0 || f.draft != nil {
		return nil
	}
	return []string{f.target, f.target + oldSuffix}
}

// Notice says why the output has another name than was asked for, or is empty.
func (f *File) Notice() string {
	switch f.tag {
	case "":
		return ""
	case NoCUDA:
		return fmt.Sprintf("This run made no CUDA call, so it is in %s, and %s is left as it was.", f.path, f.wanted)
	}
	return fmt.Sprintf("This run is in %s rather than %s, so as to replace nothing that was written while it ran.", f.path, f.wanted)
}
