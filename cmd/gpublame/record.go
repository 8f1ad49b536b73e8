package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/capture/target"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/text"
	"gpublame/internal/record"
	"gpublame/internal/record/launcher"
)

const defaultProfile = "gpublame.pb.gz"

func recordCommand(outcome *target.Outcome) *cobra.Command {
	var flags recordFlags
	command := &cobra.Command{
		Use:   "record [flags] [--] PROGRAM [ARGUMENT...]",
		Short: "Profile a program and its children",
		Long: `Run a program, write its profile, and print a report to stderr.

The program keeps its input, output, signals and exit status. gpublame's own
failures exit with 125, with 126 if the program cannot be run, and with 127 if it
is not found. Flags end at the program's name.

With --delay, --duration, --range or --paused, a SIGUSR2 to gpublame stops or
starts recording, and is not passed on.

Under mpirun, srun or torchrun, each rank's files get its number, as in
gpublame.r3.pb.gz, and only rank 0 prints a report.`,
		Example:     "  gpublame record ./app --size 100\n  gpublame record --range train --keep run.rec python train.py\n  gpublame record --light --every 60s --listen 6060 python server.py",
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) == 0 {
				return errors.New("name the program to record, as in 'gpublame record ./app'")
			}
			flags.options.Command = arguments
			return flags.record(command, outcome)
		},
	}
	flags.addTo(command)
	return command
}

// recordFlags are those of the commands that record.
type recordFlags struct {
	options   record.Options
	skipList  string
	wrap      wrapFlag
	mine      []string
	keepLimit float64
}

func (f *recordFlags) addTo(command *cobra.Command) {
	options, window, flags := &f.options, &f.options.Window, command.Flags()
	flags.SetInterspersed(false)
	flags.StringVarP(&options.Output, "output", "o", defaultProfile, "write the profile to `FILE`, which may hold {rank}, {host} and {pid}, or with - to stdout; the one that it replaces becomes FILE.old")
	flags.StringVar(&options.Keep, "keep", "", "also save the recording to `FILE`, for 'gpublame report'")
	addSkipListFlag(command, &f.skipList)
	f.wrap.addTo(command)
	addMineFlag(command, &f.mine)
	addServiceFlags(command, &options.Service)
	flags.Float64Var(&f.keepLimit, "keep-limit", 0, "end the recording of --keep at this many `MB`; 0 for no limit (default 1000 with --every or --listen, else 0)")
	addStepFlag(command, &options.Step)
	flags.BoolVar(&options.Light, "light", false, "estimate GPU times from a few CUDA events, with no CUPTI: cheap enough to leave on")
	flags.Var((*span)(&window.Delay), "delay", "start recording after this `TIME`, such as 30s or 2m")
	flags.Var((*span)(&window.Duration), "duration", "stop recording after this `TIME`; the program runs on")
	flags.StringVar(&window.Range, "range", "", "record only inside the NVTX range of this `NAME` or glob; cudaProfilerStart means from that call to cudaProfilerStop")
	flags.BoolVar(&window.Paused, "paused", false, "start recording at a SIGUSR2")
	command.MarkFlagsMutuallyExclusive("delay", "paused")
}

func (f *recordFlags) record(command *cobra.Command, outcome *target.Outcome) (err error) {
	if launcher.Find(os.Getenv).HasPeers && target.NeedsStandIn() {
		*outcome, err = target.StandIn()
		return err
	}
	if f.options.List, err = loadSkipList(f.skipList, f.wrap); err != nil {
		return err
	}
	if err := settleServiceFlags(command, &f.options.Service); err != nil {
		return err
	}
	if f.options.KeepLimit, err = settleKeepLimit(command, f.keepLimit); err != nil {
		return err
	}
	return recordAndSummarize(f.options, f.mine, outcome)
}

func recordAndSummarize(options record.Options, mine []string, outcome *target.Outcome) error {
	member := launcher.Find(os.Getenv)
	peers, err := nameOutputs(&options, member)
	if err != nil {
		return err
	}
	options.JobSize = member.Size
	result, err := record.Run(options)
	if result == nil {
		return err
	}
	*outcome = result.Outcome
	for _, notice := range result.Renamed {
		tell(notice)
	}
	// All ranks share one terminal.
	if member.Rank > 0 {
		return err
	}
	fmt.Fprintln(os.Stderr)
	announceProfile(result.Path, member)
	announcePeriods(result.Periods)
	reading := diagnosis.Options{Mine: mine, Path: result.Path, Peers: peers}
	_ = text.Write(os.Stderr, diagnosis.Analyze(result.Run, reading), screen.Of(os.Stderr))
	return err
}

func announceProfile(path string, member launcher.Member) {
	switch {
	case path == "":
	case member.HasPeers:
		fmt.Fprintf(os.Stderr, "Wrote %s, and each other rank writes its own. This report is of rank %d alone.\n", path, member.Rank)
	default:
		fmt.Fprintf(os.Stderr, "Wrote %s.\n", path)
	}
}
