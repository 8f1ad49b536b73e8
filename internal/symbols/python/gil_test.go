package python

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
	"gpublame/internal/testkit/harness"
)

// samplesByFunction reads a recording, since a profile does not keep what is
// known of the GIL.
func samplesByFunction(t *testing.T, path string) map[string][]event.Sample {
	reader, err := recording.NewReader(bytes.NewReader(harness.ReadFile(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	var catalog event.Catalog
	samples := map[string][]event.Sample{}
	for {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return samples
		} else if err != nil {
			t.Fatal(err)
		}
		catalog.Stacks = append(catalog.Stacks, chunk.Catalog.Stacks...)
		catalog.Locations = append(catalog.Locations, chunk.Catalog.Locations...)
		for _, sample := range chunk.Events.Samples {
			for _, id := range catalog.Stacks[sample.Stack-1].Locations {
				// An extension of "a.<locals>.b" is ".b".
				name := filepath.Ext("." + catalog.Locations[id-1].Lines[0].Function)[1:]
				samples[name] = append(samples[name], sample)
			}
		}
	}
}

func TestSamplesTellWhoHoldsTheGILAndWhoWaitsForIt(t *testing.T) {
	harness.Slow(t)
	holds := func(s event.Sample) bool { return s.HoldsGIL }
	waits := func(s event.Sample) bool { return s.OnGIL }
	cases := []struct {
		function string
		state    event.State
		fact     func(event.Sample) bool
		want     bool
	}{
		{"hog", event.Running, holds, true},
		{"without_gil", event.Running, holds, false},
		{"contend", event.Blocked, waits, true},
		{"on_lock", event.Blocked, waits, false},
	}
	eachPython(t, func(t *testing.T, python interpreter) {
		run := python.record(t, "host.py", "gil", "--keep", "run.rec").Timed()
		samples, hasGIL := samplesByFunction(t, filepath.Join(run.Dir, "run.rec")), run.Printed(t, "gil") == 1
		for _, c := range cases {
			var all, agreeing int
			for _, sample := range samples[c.function] {
				if sample.State == c.state {
					all++
					if c.fact(sample) == (c.want && hasGIL) {
						agreeing++
					}
				}
			}
			// Without a GIL, nothing makes the contender block.
			if all == 0 && (hasGIL || c.function != "contend") || agreeing < all*8/10 {
				t.Errorf("%s: %d of %d samples say %t", c.function, agreeing, all, c.want && hasGIL)
			}
		}
	})
}
