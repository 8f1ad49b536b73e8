package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpublame/attribution"
	"gpublame/internal/analysis"
	"gpublame/internal/outfile"
	"gpublame/internal/report"
	"gpublame/pprofout"
)

func reportCommand() *cobra.Command {
	var format, blame, output string
	var mine []string
	command := &cobra.Command{
		Use:     "report [flags] [FILE]",
		Short:   "Summarize a profile or a recording, or replay a recording to a profile",
		Long:    "Read a profile (" + defaultProfile + " by default) or a recording, and print its summary or its profile.",
		Example: "  gpublame report\n  gpublame report --format pprof -o again.pb.gz run.rec",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			input := defaultProfile
			if len(arguments) == 1 {
				input = arguments[0]
			}
			policy, ok := map[string]attribution.Policy{"path": attribution.CriticalPath, "overlap": attribution.Overlap}[blame]
			if !ok {
				return fmt.Errorf("--blame is %q; it must be path or overlap", blame)
			}
			write, err := writerFor(format, output, mine)
			if err != nil {
				return err
			}
			if output != "" && outfile.SamePath(input, output) {
				return fmt.Errorf("cannot write to %s: it is the input", output)
			}
			return writeTo(output, func(out io.Writer) error {
				p, err := analysis.Load(input, policy)
				if err != nil {
					return err
				}
				return write(out, p)
			})
		},
	}
	command.Flags().StringVar(&format, "format", "text", "`FORMAT` of the output: text or pprof")
	command.Flags().StringVar(&blame, "blame", "path", "`POLICY` for a recording's waits: path (what they depended on) or overlap (all that was running)")
	command.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`, not to stdout")
	addMineFlag(command, &mine)
	return command
}

func addMineFlag(command *cobra.Command, mine *[]string) {
	command.Flags().StringArrayVar(mine, "mine", nil, "show each site at its innermost frame in a file or folder that matches `GLOB` (may be repeated)")
}

func writerFor(format, output string, mine []string) (func(io.Writer, *profile.Profile) error, error) {
	switch format {
	case "text":
		return func(out io.Writer, p *profile.Profile) error {
			return report.Summary(out, p, report.Options{Width: terminalWidth(out), Mine: mine})
		}, nil
	case "pprof":
		if output == "" && term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, errors.New("a profile is binary; name a file with -o, or redirect stdout")
		}
		return func(out io.Writer, p *profile.Profile) error {
			// The summary is where a reader would have seen these.
			if totals, err := pprofout.ReadTotals(p); err == nil {
				for _, notice := range totals.Notices {
					fmt.Fprintln(os.Stderr, "gpublame:", notice)
				}
			}
			return p.Write(out)
		}, nil
	}
	return nil, fmt.Errorf("--format is %q; it must be text or pprof", format)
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

func terminalWidth(out io.Writer) int {
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 120
}
