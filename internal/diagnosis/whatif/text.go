package whatif

import (
	"fmt"
	"io"
	"strings"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// No more waits than this are listed one by one.
const mostListed = 12

// WriteText lays a result out for a screen.
func WriteText(out io.Writer, r *Result, s screen.Screen) error {
	wrap := func(text string) []string { return screen.Wrap(text, s.Width, "  ", 3) }
	var lines []string
	switch {
	case r.Searched && len(r.Removed) == 0:
		lines = wrap("No set of waits is worth removing.")
	case r.Searched:
		lines = wrap("The smallest set of waits whose removal gains most:")
	default:
		lines = wrap("With these changes:")
	}
	for _, change := range r.changes() {
		room := max(s.Width-screen.Columns(change.detail)-4, s.Width/2)
		lines = append(lines, s.Line("  "+screen.Clip(change.what, room)+"  "+change.detail)...)
	}

	if r.CannotTell != "" {
		return screen.Write(out, append(lines, s.Paint(wrap("Cannot tell: "+r.CannotTell+"."), "Cannot tell", screen.Bold)...))
	}
	effect := r.effect()
	lines = append(lines, s.Paint(wrap(fmt.Sprintf("Recorded %s, predicted %s: %s.",
		screen.Duration(r.Recorded), screen.Duration(r.Predicted), effect)), effect, screen.Bold)...)
	part := strings.ToUpper(r.part()[:1]) + r.part()[1:]
	lines = append(lines, wrap(fmt.Sprintf("%s: recorded %s, predicted %s.", part, r.RecordedLoop, r.PredictedLoop))...)
	lines = append(lines, wrap("Next bottleneck: "+r.Next.headline())...)
	for _, name := range r.Next.Names[:min(len(r.Next.Names), mostListed)] {
		lines = append(lines, s.Line("  "+name)...)
	}
	for _, warning := range r.Warnings {
		lines = append(lines, wrap("Note: "+warning)...)
	}
	return screen.Write(out, lines)
}

type change struct{ what, detail string }

func (r *Result) changes() (all []change) {
	for i, wait := range r.Removed {
		if i == mostListed {
			all = append(all, change{"and " + screen.Count(int64(len(r.Removed)-i), "more line"), ""})
			break
		}
		all = append(all, change{"remove " + wait.Name, screen.Duration(wait.Waited) + " waited"})
	}
	if r.SameEdit > (r.Recorded-r.Predicted)/100 {
		all = append(all, change{"and the host code and launches that the same edit removes", screen.Duration(r.SameEdit)})
	}
	for _, f := range r.Kernels {
		all = append(all, change{f.describe("kernel"), screen.Duration(f.Time) + " in " + screen.Count(int64(f.Matched), "kernel")})
	}
	for _, f := range r.Host {
		all = append(all, change{f.describe("host code"), screen.Duration(f.Time) + " sampled"})
	}
	return all
}

func (f Faster) describe(kind string) string {
	return fmt.Sprintf("%s %s %g times as fast", kind, f.Name, f.Factor)
}

// part names the time that the verdict is about.
func (r *Result) part() string {
	if r.Repeats {
		return "the part that repeats"
	}
	return "the time from the first GPU work to the last"
}

func (r *Result) effect() string {
	verb, difference := "saves", r.Recorded-r.Predicted
	switch {
	case difference == 0:
		return "no change"
	case difference < 0:
		verb, difference = "costs", -difference
	case len(r.Removed) > 0:
		verb = "saves up to"
	}
	// Some of the difference may lie outside the loop, and the report counts only the rest.
	inLoop := min(difference, (r.RecordedLoop.span() - r.PredictedLoop.span()).Abs())
	share := screen.Percent(inLoop, r.RecordedLoop.span())
	if r.Repeats && inLoop < difference/20*19 {
		return fmt.Sprintf("%s %s, of which %s in %s (%s of it)", verb, screen.Duration(difference), screen.Duration(inLoop), r.part(), share)
	}
	return fmt.Sprintf("%s %s (%s of %s)", verb, screen.Duration(difference), share, r.part())
}

func (l Loop) String() string {
	return fmt.Sprintf("%s (GPU idle %s)", screen.Duration(l.span()), screen.Percent(l.Idle, l.span()))
}

func (l Loop) span() time.Duration { return l.Busy + l.Idle }

func (b Bottleneck) headline() string {
	subject := map[diagnosis.Bound]string{
		diagnosis.BoundByGPU: "the GPU", diagnosis.BoundByCollectives: "collectives: the GPU", diagnosis.BoundByLaunches: "launching", diagnosis.BoundByHost: "the host",
	}[b.Bound]
	switch {
	case b.Bound == diagnosis.BoundBySyncs:
		return "waits; removing these as well saves up to " + screen.Duration(b.Saves) + " more"
	case b.Bound.IsGPUWork() && len(b.Names) > 0:
		return subject + ", busy with"
	case len(b.Names) > 0:
		return subject + ", which leaves the GPU idle in"
	}
	return subject
}
