package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gpublame/attribution"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/compare"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/html"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/text"
	"gpublame/pprofout"
)

type reportFlags struct {
	format, blame, output string
	reading
	baseFiles []string
	all       bool
}

func reportCommand() *cobra.Command {
	var flags reportFlags
	command := &cobra.Command{
		Use:   "report [flags] [FILE...]",
		Short: "Say what bounds a run, and what is worth fixing",
		Long: "Read a profile (" + defaultProfile + " by default), a recording or a trace of torch.profiler, and print its verdict\nand ranked findings.\n" +
			"Several files, or a folder of them, give the report of their mean, and compare the ranks among them.",
		Example: `  gpublame report
  gpublame report gpublame.r*.pb.gz
  gpublame report --base gpublame.pb.gz.old gpublame.pb.gz
  gpublame report --by phase --steps 10-19 run.rec
  gpublame report --format pprof -o again.pb.gz run.rec`,
		RunE: func(command *cobra.Command, arguments []string) error {
			if !command.Flag("format").Changed {
				flags.format = formatOf(flags.output)
			}
			return flags.run(arguments)
		},
	}
	command.Flags().StringVar(&flags.format, "format", "text", "`FORMAT` of the output: text, json, html or pprof; the extension of -o chooses it too")
	command.Flags().StringVar(&flags.blame, "blame", "path", "`POLICY` for a recording's waits: path (what they depended on) or overlap (all that was running)")
	command.Flags().StringVarP(&flags.output, "output", "o", "", "write to `FILE`, not to stdout")
	command.Flags().StringVar(&flags.base, "base", "", "say what got better or worse since the run in the file or folder `OLD`")
	command.Flags().BoolVar(&flags.all, "all", false, "show everything, not only what fits on one screen")
	command.Flags().StringVar(&flags.by, "by", "", "say where a step goes, by `KIND`: phase, range, module or function")
	command.MarkFlagsMutuallyExclusive("by", "base")
	addMineFlag(command, &flags.mine)
	addChoiceFlags(command, &flags.choice)
	return command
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

func (f *reportFlags) run(arguments []string) error {
	if f.base != "" && len(arguments) > 1 {
		return fmt.Errorf("--base compares one run with one other, and %d were named; for a job's ranks, name their folder", len(arguments))
	}
	inputs, err := f.inputs(arguments)
	if err != nil {
		return err
	}
	if f.base != "" {
		if f.baseFiles, err = f.inputs([]string{f.base}); err != nil {
			return err
		}
	}
	var ok bool
	f.policy, ok = map[string]attribution.Policy{"path": attribution.CriticalPath, "overlap": attribution.Overlap}[f.blame]
	if !ok {
		return fmt.Errorf("--blame is %q; it must be path or overlap", f.blame)
	}
	if f.by != "" && !slices.Contains(diagnosis.RollupKinds, f.by) {
		return fmt.Errorf("--by is %q; it must be phase, range, module or function", f.by)
	}
	write, err := f.writer()
	if err != nil {
		return err
	}
	if err := spareInputs(f.output, slices.Concat(f.baseFiles, inputs)...); err != nil {
		return err
	}
	if later := laterRunWithoutCUDA(inputs); later != "" {
		tell("a later run made no CUDA call, and is in " + later)
	}
	kind := outfile.Report
	if f.format == "pprof" {
		kind = outfile.Profile
	}
	return writeTo(f.output, kind, func(out io.Writer) error {
		run, err := f.analyze(inputs...)
		if err != nil {
			return err
		}
		return write(out, run)
	})
}

func (f *reportFlags) writer() (func(io.Writer, analyzed) error, error) {
	if f.base != "" {
		return f.comparisonWriter()
	}
	switch f.format {
	case "text":
		return func(out io.Writer, run analyzed) error { return text.Write(out, run.report, f.screen(out)) }, nil
	case "json":
		return func(out io.Writer, run analyzed) error { return diagnosis.WriteJSON(out, run.report) }, nil
	case "html":
		return func(out io.Writer, run analyzed) error { return html.Write(out, run.report, run.file.Run, f.mine) }, nil
	case "pprof":
		if (f.output == "" || f.output == "-") && term.IsTerminal(int(os.Stdout.Fd())) {
			return nil, errors.New("a profile is binary; name a file with -o, or redirect stdout")
		}
		return func(out io.Writer, run analyzed) error {
			// The report is where a reader would have seen these.
			for _, notice := range run.report.Trust.Notices {
				tell(notice)
			}
			return pprofout.Write(out, pprofout.Encode(run.file.Run))
		}, nil
	}
	return nil, fmt.Errorf("--format is %q; it must be text, json, html or pprof", f.format)
}

func (f *reportFlags) comparisonWriter() (func(io.Writer, analyzed) error, error) {
	if f.format != "text" && f.format != "json" {
		return nil, fmt.Errorf("--format is %q; with --base it must be text or json", f.format)
	}
	return func(out io.Writer, run analyzed) error {
		base, err := f.analyze(f.baseFiles...)
		if err != nil {
			return err
		}
		comparison, err := compare.Runs(base.report, run.report)
		if err != nil {
			return err
		}
		if f.format == "json" {
			return diagnosis.WriteJSON(out, comparison)
		}
		return comparison.WriteText(out, f.screen(out))
	}, nil
}

func (f *reportFlags) screen(out io.Writer) screen.Screen {
	on := screen.Of(out)
	if f.all {
		on.Height = 0
	}
	return on
}
