package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gpublame/internal/capture/target"
	"gpublame/internal/record/launcher"
	"gpublame/internal/trace"
)

func traceCommand(outcome *target.Outcome) *cobra.Command {
	var options trace.Options
	var wrap wrapFlag
	var format string
	var globs []string
	command := &cobra.Command{
		Use:   "trace [flags] [--] PROGRAM [ARGUMENT...]",
		Short: "Log each CUDA call of a program, with its arguments and result",
		Long: `Run a program, and write a line for each CUDA call that it and its children
make: thread, time, arguments, result and duration. No call is dropped.

The program keeps its input, output, signals and exit status. gpublame's own
failures exit with 125, with 126 if the program cannot be run, and with 127 if it
is not found. Flags end at the program's name.`,
		Example: `  gpublame trace -e 'cuMem*' ./app
  gpublame trace --wrap cublas --summary python train.py
  gpublame trace -o good.log ./app
  gpublame trace --cuda-lib other/libcuda.so.1 --against good.log ./app`,
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			if len(arguments) == 0 {
				return errors.New("name the program to trace, as in 'gpublame trace ./app'")
			}
			if format != "text" && format != "json" {
				return fmt.Errorf("there is no format %q; choose text or json", format)
			}
			if options.FailOnDifference && options.Against == "" {
				return errors.New("--fail-on-difference needs --against LOG")
			}
			if options.Output == "-" {
				options.Output = "/dev/stdout"
			}
			if options.Tables, err = wrap.tables(); err != nil {
				return err
			}
			if err := nameLogs(&options, launcher.Find(os.Getenv)); err != nil {
				return err
			}
			options.Command, options.JSON = arguments, format == "json"
			options.Filter = strings.Fields(strings.ReplaceAll(strings.Join(globs, ","), ",", " "))
			*outcome, err = trace.Run(options)
			return err
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&options.Output, "output", "o", "", "write to `FILE`, or with - to stdout, rather than stderr; the file that it replaces becomes FILE.old")
	flags.StringVar(&format, "format", "text", "`text`, or json for an object a line")
	flags.StringArrayVarP(&globs, "filter", "e", nil, "show only the functions that match these `GLOBS`; one that starts with ! leaves out")
	flags.BoolVar(&options.FailedOnly, "failed", false, "show only the calls that fail or never return")
	flags.BoolVar(&options.Summary, "summary", false, "show counts and times for each function, rather than the calls")
	wrap.addTo(command)
	flags.StringVar(&options.Driver, "cuda-lib", "", "run the program on the libcuda at `PATH`")
	flags.Var((*capability)(&options.Capability), "compute-capability", "tell the program that each device has compute capability `X.Y`")
	flags.StringVar(&options.ModuleFolder, "dump-modules", "", "save each PTX, cubin and fatbin that is loaded in `DIR`")
	flags.StringVar(&options.Against, "against", "", "show where this run first differs from the `LOG` of an earlier trace")
	flags.BoolVar(&options.FailOnDifference, "fail-on-difference", false, "with --against, exit with 1 if the program succeeds but the runs differ")
	command.MarkFlagsMutuallyExclusive("against", "failed")
	return command
}

type capability trace.Capability

func (c *capability) Type() string { return "capability" }

func (c *capability) String() string {
	if c.Major == 0 {
		return ""
	}
	return fmt.Sprintf("%d.%d", c.Major, c.Minor)
}

func (c *capability) Set(value string) error {
	parts := regexp.MustCompile(`^([1-9]\d?)\.(\d)$`).FindStringSubmatch(value)
	if parts == nil {
		return errors.New("write a major and a minor version, such as 8.6")
	}
	c.Major, _ = strconv.Atoi(parts[1])
	c.Minor, _ = strconv.Atoi(parts[2])
	return nil
}
