package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run/window"
)

func addMineFlag(command *cobra.Command, mine *[]string) {
	command.Flags().StringArrayVar(mine, "mine", nil, "show each site at its innermost frame in a file or folder that matches `GLOB` (may be repeated)")
}

func addStepFlag(command *cobra.Command, step *string) {
	command.Flags().StringVar(step, "step", "", "take each run of the function or NVTX range of this `NAME` as a step, in place of the loop that is found")
}

// addChoiceFlags adds those that choose, after the fact, what counts of a recording.
func addChoiceFlags(command *cobra.Command, choice *window.Choice) {
	flags := command.Flags()
	addStepFlag(command, &choice.Step)
	flags.Var(&choice.Steps, "steps", "take only the steps `FROM-TO` of a recording, counted from 0, such as 10-19")
	flags.Var(&choice.Time, "time", "take only the time `FROM-TO` of a recording, since the program's start, such as 2s-4.5s")
	flags.Func("range", "take only what a recording has inside the NVTX range of this `NAME` or glob", func(glob string) (err error) {
		choice.RangeGlob = glob
		choice.Range, err = regexp.Compile("^" + sites.Wildcards(glob) + "$")
		return err
	})
}

// refuseEmpty catches a path that came from a shell variable that is not set.
func refuseEmpty(command *cobra.Command, _ []string) error {
	for _, name := range []string{"output", "keep", "skip-list", "base", "write-allow", "cuda-lib", "dump-modules", "against"} {
		if flag := command.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("the path after --%s is empty", name)
		}
	}
	return nil
}

// refuseRepeats makes it an error to give twice a flag that takes one value, for a
// command on which the first must not go unheeded.
func refuseRepeats(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList {
			flag.Value = &onlyOnce{Value: flag.Value}
		}
	})
}

type onlyOnce struct {
	pflag.Value
	isSet bool
}

func (o *onlyOnce) Set(value string) error {
	if o.isSet {
		return errors.New("it was given twice, and takes one value")
	}
	o.isSet = true
	return o.Value.Set(value)
}

// span is a length of time. A plain number is seconds, as for sleep.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *span) Set(value string) error {
	if strings.Trim(value, "0123456789.") == "" {
		value += "s"
	}
	length, err := time.ParseDuration(value)
	if err != nil || length < 0 {
		return errors.New("write a length of time, such as 30s, 1.5m or 200ms")
	}
	*s = span(length)
	return nil
}
