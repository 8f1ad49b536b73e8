package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/present/screen"
	"gpublame/internal/record/launcher"
	"gpublame/internal/record/service"
)

func addServiceFlags(command *cobra.Command, options *service.Options) {
	flags := command.Flags()
	flags.Var((*span)(&options.Every), "every", "write a profile for each period of this `TIME`, named after -o and its start, in place of one at the end")
	flags.IntVar(&options.Retain, "retain", 1440, "with --every, keep this run's last `N` profiles; 0 keeps all")
	flags.StringVar(&options.Listen, "listen", "", "serve /debug/pprof/profile at this `ADDRESS`: a port on loopback, or HOST:PORT")
}

// settleServiceFlags gives each rank on a host a port of its own.
func settleServiceFlags(command *cobra.Command, options *service.Options) (err error) {
	switch given := command.Flags().Changed; {
	case given("every") && options.Every < service.ShortestPeriod:
		return fmt.Errorf("--every must be at least %v", service.ShortestPeriod)
	case given("retain") && !given("every"):
		return errors.New("--retain counts the profiles of --every, which is missing")
	case options.Retain < 0:
		return errors.New("--retain must be a number of profiles, or 0 for all")
	case given("listen"):
		options.Listen, err = service.ParseAddress(options.Listen, launcher.Find(os.Getenv).LocalRank(os.Getenv))
	}
	return err
}

// settleKeepLimit returns bytes. A service never ends, so its recording would fill the disk.
func settleKeepLimit(command *cobra.Command, megabytes float64) (int64, error) {
	const serviceLimit = 1000
	switch given := command.Flags().Changed; {
	case given("keep-limit") && !given("keep"):
		return 0, errors.New("--keep-limit bounds the recording of --keep, which is missing")
	case megabytes != 0 && !(megabytes >= 0.001 && megabytes <= 1e12):
		return 0, errors.New("--keep-limit must be a number of megabytes from 0.001, or 0 for no limit")
	case !given("keep-limit") && (given("every") || given("listen")):
		megabytes = serviceLimit
	}
	return int64(megabytes * 1e6), nil
}

func announcePeriods(files service.Files) {
	if files.Kept == 0 {
		return
	}
	text := "Wrote " + files.Last
	if files.Kept > 1 {
		text = fmt.Sprintf("Wrote %s, %s to %s", screen.Count(int64(files.Kept), "profile"), files.First, files.Last)
	}
	if files.Deleted > 0 {
		text += fmt.Sprintf(", and deleted %s before (--retain)", screen.Number(int64(files.Deleted)))
	}
	fmt.Fprintln(os.Stderr, text+". This report is of the whole run.")
}
