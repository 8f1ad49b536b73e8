package pprofout

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"pgregory.net/rapid"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

func lossyScene() *scene {
	s := newScene()
	s.catalog.Devices = []event.Device{{Label: "cuda:0", Name: "Big GPU", UUID: "GPU-a"}, {Label: "cuda:1", Name: "Big GPU", UUID: "GPU-b"}}
	s.blame.Devices = []attribution.DeviceTotals{
		{Device: 2, FirstStart: 1000 + 300e6, LastEnd: 1000 + 1800e6, Busy: 1_200_000_001, Idle: 299_997_999, Unknown: 2000, RepeatingBusy: 1e9, RepeatingIdle: 5e6},
	}
	s.blame.Kernels, s.blame.UnmatchedWork, s.blame.UntimedLaunches = 120, 3, 4
	s.run.Simulated, s.run.CostNs = true, 1500e3
	s.run.Losses, s.run.Notices = []event.Loss{{Count: 12, Detail: "records lost"}}, event.Notices{{Text: "A child: still\nrunning."}}
	truncated := s.stack("...step")
	s.add(key{Stack: truncated}, values{HostTime: 1})
	s.add(key{Stack: truncated, State: event.Blocked}, values{HostTime: 1})
	return s
}

// Saved profiles hold these words, so they change only with FormatVersion.
func TestCommentsOfFormat1(t *testing.T) {
	p := lossyScene().build(t)
	wantEqual(t, "comments", strings.Join(p.Comments[:len(p.Comments)-1], "\n"), `#gpublame profile format: 1
program: app
wall time: 2s
mode: GPU times recorded, simulated driver
device: "cuda:0" "Big GPU", uuid "GPU-a"
device: "cuda:1" "Big GPU", busy 1.200000001s, idle 299.997999ms, unknown 2µs, before first work 300ms, after last work 200ms, uuid "GPU-b"
repeating part: busy 1s, idle 5ms, on "cuda:1"
kernels: 120, GPU records with no launch 3
estimated cost of recording: 1.5ms
loss: 12 records lost
loss: 3 GPU records matched no launch, and are under [unknown launch]
loss: 4 launches have no GPU times
loss: 1 stacks lack their outer frames, and are under [truncated]
notice: A child: still�running.`)
	wantEqual(t, "times", []int64{p.TimeNanos, p.DurationNanos}, []int64{1_700_000_000e9, 2e9})
}

func TestTotalsAreReadBackExactly(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		name := rapid.Map(rapid.String(), event.Printable)
		span := rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n) })
		want := run.Totals{
			Program: name.Draw(r, "program"), Wall: span.Draw(r, "wall"), Cost: span.Draw(r, "cost"),
			Mode:   run.Mode{UsedCUDA: rapid.Bool().Draw(r, "used"), Simulated: rapid.Bool().Draw(r, "simulated")},
			Losses: []event.Loss{{Count: rapid.Int64().Draw(r, "count"), Detail: name.Draw(r, "loss")}}, Notices: event.Notices{{Text: "A" + name.Draw(r, "notice")}},
			Devices: []run.DeviceTime{{Device: event.Device{Label: name.Draw(r, "label"), Name: name.Draw(r, "name"), UUID: name.Draw(r, "uuid")}}},
		}
		if want.UsedCUDA && rapid.Bool().Draw(r, "timed") {
			want.Timed, want.Kernels, want.UnmatchedWork = true, 5, 6
			d := &want.Devices[0]
			d.Timed = true
			for _, field := range []*time.Duration{&d.Busy, &d.Idle, &d.Unknown, &d.Before, &d.After, &d.RepeatingBusy, &d.RepeatingIdle} {
				*field = span.Draw(r, "time")
			}
		}
		all := comments(&want, 0)
		// Released profiles have only the sentences.
		for _, some := range [][]string{all, slices.Clone(all[:len(all)-1])} {
			got, err := ReadTotals(&profile.Profile{
				SampleType: []*profile.ValueType{{Type: TypeWait}}, DurationNanos: int64(want.Wall), Comments: append(some, "added: by another tool"),
			})
			if err != nil || !reflect.DeepEqual(got, want) {
				r.Fatalf("ReadTotals = %+v, %v; want %+v", got, err, want)
			}
		}
	})
}

func TestReadTotalsNamesWhatIsWrong(t *testing.T) {
	set := func(i int, comment string) func(*profile.Profile) *profile.Profile {
		return func(p *profile.Profile) *profile.Profile {
			p.Comments = p.Comments[:len(p.Comments)-1]
			p.Comments[i] = comment
			return p
		}
	}
	for want, spoil := range map[string]func(*profile.Profile) *profile.Profile{
		"not a gpublame profile":      set(0, "hello"),
		"has format 2":                set(0, "#gpublame profile format: 2"),
		"is not a format version":     set(0, "#gpublame profile format: x"),
		`has no "program" comment`:    set(1, ""),
		`comment "wall time: soon"`:   set(2, "wall time: soon"),
		"unknown mode":                set(3, "mode: fast"),
		`comment "device: cuda:0"`:    set(4, "device: cuda:0"),
		`comment "loss: many things"`: set(8, "loss: many things"),
		"it follows no device":        set(4, `repeating part: busy 1s, idle 1s, on "cuda:0"`),
		"a merge of several runs": func(p *profile.Profile) *profile.Profile {
			merged, err := profile.Merge(slices.Repeat([]*profile.Profile{p}, 2))
			must(t, err)
			return merged
		},
	} {
		if _, err := ReadTotals(spoil(lossyScene().build(t))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}
