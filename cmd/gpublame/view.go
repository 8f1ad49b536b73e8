package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"gpublame/attribution/event"
	"gpublame/internal/present/view"
	"gpublame/pprofout"
)

func viewCommand() *cobra.Command {
	var port uint16
	var noBrowser bool
	var sampleType string
	var how reading
	command := &cobra.Command{
		Use:   "view [flags] [FILE...]",
		Short: "Explore a run in pprof's web UI",
		Long: "Serve pprof's web UI on loopback for a profile (" + defaultProfile + " by default), a recording or a trace of torch.profiler.\n" +
			"Several files are added up.",
		Example: `  gpublame view
  gpublame view --sample gpu_idle --port 8080 run.rec`,
		RunE: func(_ *cobra.Command, paths []string) error {
			hasDisplay := os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
			paths, err := how.inputs(paths)
			if err != nil {
				return err
			}
			return how.serveView(paths, sampleType, port, hasDisplay && !noBrowser)
		},
	}
	command.Flags().Uint16Var(&port, "port", 0, "listen on `PORT`, not on any free one")
	command.Flags().StringVar(&sampleType, "sample", pprofout.TypeWait, "open on this sample `TYPE`, such as gpu_idle, gpu_time or gain")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "open no browser, even where there is a display")
	addChoiceFlags(command, &how.choice)
	return command
}

func (how reading) serveView(paths []string, sampleType string, port uint16, openBrowser bool) error {
	server, err := view.Listen(port)
	if err != nil {
		return err
	}
	defer server.Close()
	repeats := false
	var profiles []*profile.Profile
	// pprof holds all its files at once, so many are merged for it.
	const mostApart = 16
	together := 1
	if len(paths) > mostApart || how.choice.IsSet() {
		together = len(paths)
	}
	for some := range slices.Chunk(paths, together) {
		path := some[0]
		file, err := how.load(some, nil)
		if err != nil {
			return err
		}
		p := pprofout.Encode(file.Run)
		if _, err := p.SampleIndexByName(sampleType); err != nil {
			return fmt.Errorf("%s: --sample: %w", path, err)
		}
		if file.Notices.Has(event.Truncated) {
			tell(fmt.Sprintf("%s: %s", path, file.Notices.First(event.Truncated)))
		}
		p.DefaultSampleType = sampleType
		profiles, repeats = append(profiles, p), repeats || file.Repeats()
	}
	if err := server.Show(profiles, repeats, openBrowser); err != nil {
		return err
	}
	fmt.Println(server.URL())
	tell("open that address in a browser; Ctrl-C stops the server")
	return server.Serve()
}
