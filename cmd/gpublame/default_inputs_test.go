package main

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/run"
	"gpublame/pprofout"
)

func TestOnlyTheLatestRunIsReadByDefault(t *testing.T) {
	// In minutes: when the run began, and what of it the file covers. It was written at that end.
	type file struct {
		name            string
		began, from, to time.Duration
		isWanted        bool
	}
	for name, files := range map[string][]file{
		"after a larger job": {
			{"gpublame.r0.pb.gz", 20, 0, 1, true}, {"gpublame.r1.pb.gz", 20, 0, 9, true}, {"gpublame.r2.pb.gz", 0, 0, 9, false},
		},
		"after a restart": {
			{"gpublame.20270102T100000.000Z.pb.gz", 0, 0, 5, false},
			{"gpublame.20270102T101000.000Z.pb.gz", 10, 0, 5, true}, {"gpublame.20270102T101500.000Z.pb.gz", 10, 5, 6, true},
		},
		"alone, after a job": {
			{"gpublame.pb.gz", 20, 0, 1, true}, {"gpublame.r0.pb.gz", 0, 0, 9, false}, {"gpublame.r1.pb.gz", 0, 0, 9, false},
		},
	} {
		t.Chdir(t.TempDir())
		var want []string
		for _, f := range files {
			at := func(minutes time.Duration) time.Time { return time.Unix(1e9, 0).Add((f.began + minutes) * time.Minute) }
			facts := event.Run{Program: "app", StartUnixNs: at(f.from).UnixNano(), End: int64((f.to - f.from) * time.Minute)}
			p := pprofout.Encode(run.OfPeriod(&attribution.Blame{}, &event.Catalog{}, facts, run.Period{Run: name, From: f.from * time.Minute}))
			if err := errors.Join(writeTo(f.name, outfile.Profile, p.Write), os.Chtimes(f.name, at(f.to), at(f.to))); err != nil {
				t.Fatal(err)
			}
			if f.isWanted {
				want = append(want, f.name)
			}
		}
		if got := defaultInputs(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
