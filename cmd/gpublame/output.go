package main

import (
	"fmt"
	"io"
	"os"

	"gpublame/attribution/event"
	"gpublame/internal/platform/outfile"
)

// tell puts a remark on stderr.
func tell(remark string) { fmt.Fprintln(os.Stderr, "gpublame:", event.Printable(remark)) }

// spareInputs refuses an output that would replace an input. Any of them may be "".
func spareInputs(output string, inputs ...string) error {
	for _, input := range inputs {
		if output != "" && input != "" && outfile.SamePath(input, output) {
			return fmt.Errorf("cannot write to %s: it is the input", output)
		}
	}
	return nil
}

// writeTo writes a file atomically, or with no path or "-" to stdout.
func writeTo(path string, kind outfile.Kind, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	file, err := outfile.Create(path, kind)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := write(file); err != nil {
		return err
	}
	err = file.Commit()
	if notice := file.Notice(); err == nil && notice != "" {
		tell(notice)
	}
	return err
}
