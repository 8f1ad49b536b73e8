// Package compare says what got better or worse from one run to another, and which
// waits only moved. Sites match by file name, function and CUDA call, so the
// program may have been edited and rebuilt in between.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/present/screen"
)

// Comparison is documented, in its JSON form, in docs/reference/json.md.
type Comparison struct {
	Version int    `json:"version"`
	Outcome string `json:"outcome"`
	// The new run took this many times the steps, and the old times and counts of changes are scaled to that.
	Scale   float64              `json:"scale"`
	Noise   time.Duration        `json:"noise_ns"`              // what the spread among steps can explain
	Host    diagnosis.HostFactor `json:"host_factor,omitempty"` // if that explains the outcome
	Old     Run                  `json:"old"`
	New     Run                  `json:"new"`
	Better  []Change             `json:"better"`
	Worse   []Change             `json:"worse"`
	Moved   []Move               `json:"moved"`
	Neutral []Change             `json:"neutral"` // what changed its length, for no fault of its own
	Caveats []string             `json:"caveats"`

	noise     time.Duration     // a smaller change is not shown
	scaled    diagnosis.Verdict // the old one
	loopTimes [2]time.Duration
}

// Run is the totals of one run.
type Run struct {
	Program  string            `json:"program"`
	Wall     time.Duration     `json:"wall_ns"`
	Verdict  diagnosis.Verdict `json:"verdict"`
	Loop     *Steps            `json:"loop,omitempty"`
	Waited   time.Duration     `json:"waited_ns"`
	Syncs    int64             `json:"syncs"`
	Launches int64             `json:"launches"`
}

// The kinds of change.
const (
	kindWait = "wait"
	kindIdle = "idle"
	kindWork = "gpu_work"
)

// Change is one thing in both runs. Its site is that of the new run, if it is there.
type Change struct {
	Kind     string        `json:"kind"`
	Name     string        `json:"name"`
	Site     sites.Site    `json:"site,omitzero"`
	Call     string        `json:"call,omitempty"`
	Old      time.Duration `json:"old_ns"`
	New      time.Duration `json:"new_ns"`
	OldSyncs int64         `json:"old_syncs"`
	NewSyncs int64         `json:"new_syncs"`
}

func (c Change) size() time.Duration { return (c.New - c.Old).Abs() }

// Move is time that is now spent waiting for the same GPU work somewhere else.
type Move struct {
	From Change        `json:"from"`
	To   Change        `json:"to"`
	Time time.Duration `json:"time_ns"`
	Only bool          `json:"only_moved"` // next to all that From lost has moved
}

// Runs compares two reports.
func Runs(before, after *diagnosis.Report) (*Comparison, error) {
	if !before.UsedCUDA || !after.UsedCUDA {
		which := "old"
		if before.UsedCUDA {
			which = "new"
		}
		return nil, errors.New("no CUDA call was seen in the " + which + " run, so there is nothing to compare")
	}
	c := &Comparison{
		Version: diagnosis.Version, Old: totalsOf(before), New: totalsOf(after),
		Better: []Change{}, Worse: []Change{}, Moved: []Move{}, Neutral: []Change{}, Caveats: caveats(before, after),
	}
	host := after.HostAgainst(before)
	c.Scale, c.Noise = after.StepsAgainst(before), chance(before, after)
	if c.Scale != 1 {
		old, now := before.MainLoop().Measured, after.MainLoop().Measured
		steps := float64(after.Steps())
		c.loopTimes = [2]time.Duration{time.Duration(float64(old.Time) / float64(old.Timed()) * steps), time.Duration(float64(now.Time) / float64(now.Timed()) * steps)}
		before = scaled(before, c.Scale)
	}
	c.scaled = before.Verdict
	was, is := c.lengths()
	c.noise, c.Outcome = max(max(was, is)/100, c.Noise), c.outcome()
	if c.Outcome == slower && host > 1 || c.Outcome == faster && host < 1 {
		c.Host = host
	}
	c.compareWaits(before, after)
	if c.bothTimed() {
		for _, change := range slices.Concat(pair(before.IdleCauses, after.IdleCauses, idleChange), pair(before.GPUWork, after.GPUWork, workChange)) {
			if c.differs(change.Old, change.New) {
				c.judge(change, change.New < change.Old)
			}
		}
	}
	for _, changes := range [][]Change{c.Better, c.Worse, c.Neutral} {
		slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(b.size(), a.size()) })
	}
	return c, nil
}

func totalsOf(r *diagnosis.Report) Run {
	return Run{Program: r.Program, Wall: r.Wall, Verdict: r.Verdict, Loop: stepsOf(r), Waited: r.Waited, Syncs: r.Syncs, Launches: r.Launches}
}

func (c *Comparison) bothTimed() bool { return c.Old.Verdict.GPUs > 0 && c.New.Verdict.GPUs > 0 }

// lengths returns the times that the verdicts are about, or else the wall times.
func (c *Comparison) lengths() (was, is time.Duration) {
	if c.bothTimed() {
		return c.scaled.Span(), c.New.Verdict.Span()
	}
	if c.Scale != 1 {
		return c.loopTimes[0], c.loopTimes[1]
	}
	return c.Old.Wall, c.New.Wall
}

// differs is true of a change that matters to the run, and is over a tenth of the thing itself.
func (c *Comparison) differs(was, is time.Duration) bool {
	return (is - was).Abs() > max(c.noise, max(was, is)/10)
}

func (c *Comparison) judge(change Change, better bool) {
	switch {
	case c.Host != 0 && better == (c.Host < 1) && change.Kind != kindWork && !c.isRecounted(change.OldSyncs, change.NewSyncs):
		c.Neutral = append(c.Neutral, change)
	case better:
		c.Better = append(c.Better, change)
	default:
		c.Worse = append(c.Worse, change)
	}
}

// identity is what matches idle causes and GPU work across runs.
type identity struct {
	name string
	site sites.Key
}

func idleChange(cause diagnosis.IdleCause) (identity, Change) {
	name := cause.Title
	if cause.Site != (sites.Site{}) {
		name += " (" + cause.String() + ")"
	}
	return identity{cause.Pattern, cause.Key()}, Change{Kind: kindIdle, Name: name, Site: cause.Site, New: cause.Idle}
}

func workChange(work diagnosis.Share) (identity, Change) {
	return identity{name: work.Name}, Change{Kind: kindWork, Name: "GPU time: " + work.Name, New: work.Time}
}

// pair matches the items of two runs. describe puts an item's time in New.
func pair[Item any](before, after []Item, describe func(Item) (identity, Change)) []Change {
	var changes []Change
	index := map[identity]int{}
	for i, item := range slices.Concat(after, before) {
		id, change := describe(item)
		spent := change.New
		if _, seen := index[id]; !seen {
			change.New = 0
			index[id], changes = len(changes), append(changes, change)
		}
		if i < len(after) {
			changes[index[id]].New += spent
		} else {
			changes[index[id]].Old += spent
		}
	}
	return changes
}

func caveats(before, after *diagnosis.Report) []string {
	notes := []string{}
	// Fixes remove and batch copies, so those do not measure the job.
	was, is := before.Launches-before.HostCopies, after.Launches-after.HostCopies
	// Without CUPTI a graph is one launch, not one for each node.
	if before.Timed == after.Timed && before.Estimated == after.Estimated && after.StepsAgainst(before) == 1 && 10*min(was, is) < 8*max(was, is) {
		notes = append(notes, fmt.Sprintf("Apart from host copies, the old run has %s and the new one %s; times compare only if both did the same job.",
			screen.Count(was, "launch"), screen.Number(is)))
	}
	if before.Simulated != after.Simulated {
		notes = append(notes, "Only one of the runs was on the simulated driver.")
	}
	for i, r := range []*diagnosis.Report{before, after} {
		which := []string{"old", "new"}[i]
		if r.Estimated && before.Estimated != after.Estimated {
			notes = append(notes, "Only the "+which+" run is light or lacked CUPTI, so its GPU times are estimates, and only sync points and polls are compared.")
		} else if r.Light && !r.Timed && before.Timed != after.Timed {
			notes = append(notes, "Only the "+which+" run is light, so only sync points and polls are compared, and recording slowed the other run more.")
		} else if r.Verdict.GPUs == 0 && !r.Light {
			notes = append(notes, "The "+which+" run has no GPU times, so only waits are compared.")
		}
		for _, loss := range r.Trust.Losses {
			if loss.Damage() > event.DetailLost {
				notes = append(notes, fmt.Sprintf("In the %s run: %s.", which, loss))
			}
		}
		for _, notice := range r.Trust.Notices {
			notes = append(notes, "In the "+which+" run: "+notice)
		}
	}
	return notes
}
