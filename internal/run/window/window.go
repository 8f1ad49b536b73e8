// Package window chooses, after the fact, what counts of a recording and what its steps are.
// It does so by editing the recording's chunks on their way to whatever replays them.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/recording"
	"gpublame/internal/run/source"
)

// Choice is what a user has chosen. The zero value is all of a recording, as it is.
// What is chosen in several ways counts where all of them hold.
type Choice struct {
	Step      string         // the function or range that is a step
	Range     *regexp.Regexp // only inside NVTX ranges of such a name
	RangeGlob string         // that, as it was written
	Time      Times
	Steps     Steps        // Find turns them into times
	Only      loops.Chosen // and into this, if the times cannot say which steps count

	found  *loops.Span // when the steps ran, on the events' clock
	limits *loops.Span // on the same clock
}

// Times is a span of a run, from its start. It is the value of a flag.
type Times struct {
	text     string
	from, to time.Duration
}

// Steps is some steps of the longest loop, both ends included. It is the value of a flag.
type Steps struct {
	text     string
	from, to int64
}

func (t *Times) String() string { return t.text }
func (s *Steps) String() string { return s.text }

// Type names the flag's kind of value.
func (t *Times) Type() string { return "times" }

// Type names the flag's kind of value.
func (s *Steps) Type() string { return "steps" }

// never is the end of a span that has none.
const never = math.MaxInt64 / 4

// ends splits FROM-TO, of which either may be left out. One value alone is both.
func ends(text string, parse func(string) (int64, error)) (from, to int64, ok bool) {
	first, last, isPair := strings.Cut(strings.NewReplacer("..", "-", ":", "-").Replace(text), "-")
	if first, last = strings.TrimSpace(first), strings.TrimSpace(last); !isPair {
		last = first
	}
	from, fromErr := parse(cmp.Or(first, "0"))
	to, toErr := parse(cmp.Or(last, "0"))
	if last == "" {
		to = never
	}
	return from, to, fromErr == nil && toErr == nil && first+last != "" && 0 <= from && from <= to && to <= never
}

// Set takes a plain number for seconds.
func (t *Times) Set(text string) error {
	from, to, ok := ends(text, func(value string) (int64, error) {
		if strings.Trim(value, "0123456789.") == "" {
			value += "s"
		}
		length, err := time.ParseDuration(value)
		return int64(length), err
	})
	if !ok || from == to {
		return errors.New("write two times since the program's start, such as 2s-4.5s; either may be left out, as in 30s-")
	}
	*t = Times{text, time.Duration(from), time.Duration(to)}
	return nil
}

// Set takes numbers from 0.
func (s *Steps) Set(text string) error {
	from, to, ok := ends(text, func(value string) (int64, error) { return strconv.ParseInt(value, 10, 64) })
	if !ok {
		return errors.New("write a step, or the first and the last, such as 10-19; either may be left out, as in 100-")
	}
	*s = Steps{text, from, to}
	return nil
}

// IsWindow says whether some of a recording is left out.
func (c Choice) IsWindow() bool {
	return c.Range != nil || c.Time.text != "" || c.Steps.text != "" || c.limits != nil
}

// Within also leaves out what is not in a span of the events' clock, unless that is nil.
func (c Choice) Within(span *loops.Span) Choice {
	c.limits = span
	return c
}

// IsSet says whether anything has been chosen, which takes a recording.
func (c Choice) IsSet() bool { return c.IsWindow() || c.Step != "" }

// Flags make the choice on a command line. Each is a name and its value.
func (c Choice) Flags() [][2]string {
	all := [][2]string{{"step", c.Step}, {"steps", c.Steps.text}, {"time", c.Time.text}, {"range", c.RangeGlob}}
	return slices.DeleteFunc(all, func(flag [2]string) bool { return flag[1] == "" })
}

// Apply returns the chunks of a source, with the choice made. Find must have come first.
func (c Choice) Apply(to source.Source) source.Source {
	if !c.IsSet() {
		return to
	}
	return &edited{Source: to, Choice: c}
}

// shut outweighs any level of the recording's own window.
const shut = 1 << 32

type edited struct {
	source.Source
	Choice
	start    int64
	end      int64 // of the run, once that is known
	ranges   rangeWindow
	hasBegun bool
}

func (e *edited) Chunks(yield func(*recording.Chunk) bool) {
	for chunk := range e.Source.Chunks {
		batch := &chunk.Events
		batch.Window = slices.Clone(batch.Window)
		if chunk.Run != nil {
			e.start, e.end = chunk.Run.Start, chunk.Run.End
		}
		if e.endsAtBoundary() {
			batch.Boundaries, batch.Deadline, batch.Overdue = nil, 0, nil // those of the recording's periods
		}
		if !e.hasBegun {
			e.begin(batch)
		}
		if e.Range != nil {
			batch.Window = append(batch.Window, e.ranges.follow(chunk, e.Range)...)
		}
		if !yield(chunk) {
			return
		}
	}
}

func (e *edited) begin(batch *event.Batch) {
	e.hasBegun, batch.Step = true, cmp.Or(e.Step, batch.Step)
	end := int64(math.MaxInt64)
	only := func(from, to int64) {
		end = min(end, to)
		batch.Window = append(batch.Window, event.WindowChange{Delta: -shut}, event.WindowChange{Time: from, Delta: shut}, event.WindowChange{Time: to, Delta: -shut})
	}
	if e.Time.text != "" {
		only(e.start+int64(e.Time.from), e.start+int64(e.Time.to))
	}
	if e.limits != nil {
		only(e.limits.Start, e.limits.End)
	}
	if e.found != nil {
		only(e.found.Start, e.found.End)
	}
	if e.Range != nil {
		batch.Window = append(batch.Window, event.WindowChange{Delta: -shut})
	}
	if e.endsAtBoundary() {
		batch.Boundaries = []int64{end}
	}
}

// endsAtBoundary is there because a gap counts up to a boundary, though the work that ends it lies outside the window.
func (c Choice) endsAtBoundary() bool {
	return c.found != nil || c.Time.text != "" && c.Time.to < never
}

// Result refuses a choice that leaves nothing.
func (e *edited) Result() (truncated bool, err error) {
	switch truncated, err = e.Source.Result(); {
	case err != nil:
	case e.Range != nil && !e.ranges.wasOpen:
		err = fmt.Errorf("--range names no NVTX range in which a call or a sample fell; %s", e.ranges.known())
	case e.Time.text != "" && e.end != 0 && e.start+int64(e.Time.from) >= e.end:
		err = fmt.Errorf("--time is %s, and the run ends at %.3f s", e.Time.text, time.Duration(e.end-e.start).Seconds())
	}
	return truncated, err
}
