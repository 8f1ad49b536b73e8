package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gpublame/attribution/event"
	"gpublame/internal/platform/outfile"
)

// refuseEmpty catches a path that came from a shell variable that is not set.
func refuseEmpty(command *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("the path after --%s is empty", name)
		}
	}
	return nil
}

// formatOf returns the format of a report that a file's name asks for.
func formatOf(path string) string {
	for extension, format := range map[string]string{".html": "html", ".htm": "html", ".json": "json", ".pb.gz": "pprof", ".pprof": "pprof"} {
		if strings.HasSuffix(strings.ToLower(path), extension) {
			return format
		}
	}
	return "text"
}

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
		fmt.Fprintln(os.Stderr, "gpublame:", event.Printable(notice))
	}
	return err
}
