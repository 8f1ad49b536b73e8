package main

import (
	"fmt"
	"io"
	"os"

	"gpublame/internal/platform/outfile"
)

// spareInputs refuses an output that would replace an input. Any of them may be "".
func spareInputs(output string, inputs ...string) error {
	for _, input := range inputs {
		if output != "" && input != "" && outfile.SamePath(input, output) {
			return fmt.Errorf("cannot write to %s: it is the input", output)
		}
	}
	return nil
}

// writeTo writes a file atomically, or with no path to stdout.
func writeTo(path string, write func(io.Writer) error) error {
	if path == "" {
		return write(os.Stdout)
	}
	file, err := outfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := write(file); err != nil {
		return err
	}
	return file.Commit()
}
