package main

import (
	"os"

	"gpublame/internal/record"
	"gpublame/internal/record/launcher"
	"gpublame/internal/trace"
)

// nameOutputs gives this rank files of its own, and returns what matches the
// profiles of all ranks, or "" if there are no others.
func nameOutputs(options *record.Options, member launcher.Member) (peers string, err error) {
	for _, path := range []*string{&options.Output, &options.Keep} {
		if *path == "-" {
			*path, options.TakesStdout = "/dev/stdout", true
		}
	}
	if options.Member = member; member.HasPeers {
		peers = member.Glob(options.Output)
	}
	if options.Output, err = member.Prepare(options.Output); err == nil {
		options.Keep, err = member.Prepare(options.Keep)
	}
	return peers, err
}

// nameLogs gives this rank a log of its own, and compares it with its own earlier one, if there is one.
func nameLogs(options *trace.Options, member launcher.Member) (err error) {
	if own, err := member.Name(options.Against); err == nil {
		if _, err := os.Stat(own); err == nil {
			options.Against = own
		}
	}
	options.Output, err = member.Prepare(options.Output)
	return err
}
