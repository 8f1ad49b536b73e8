package diagnosis

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

// waitSums is where threads waited.
type waitSums struct {
	waited time.Duration
	syncs  int64
	calls  table[callKey, callSums]

	// In the part that the verdict is about:
	gain        time.Duration
	ranks       table[string, struct{}]
	pooledRanks int // those that have no label
	lines       table[lineKey, waitLine]
	groups      table[string, waitGroup]         // by the together label
	launchedAt  table[string, tally[sites.Site]] // by the site label
}

// runTime turns a sum over the ranks, which run side by side, into run time.
func (w *waitSums) runTime(sum time.Duration) time.Duration {
	return sum / time.Duration(max(len(w.ranks.keys), w.pooledRanks, 1))
}

type amounts struct {
	waited, gain time.Duration
	syncs        int64
}

func (a *amounts) add(more amounts) {
	a.waited, a.gain, a.syncs = a.waited+more.waited, a.gain+more.gain, a.syncs+more.syncs
}

// weight ranks the ways in which one line waits.
func (a amounts) weight() time.Duration { return a.waited + a.gain + time.Duration(a.syncs) }

type callKey struct {
	site sites.Site
	call string
}

type callSums struct {
	amounts
	work, operators, reasons tally[string]
	feedsGPU                 bool
}

// lineKey joins the sync points of a source line. Where there are no lines, only
// a copy and its sync are joined.
type lineKey struct {
	site sites.Site
	kind string
}

type waitLine struct {
	lineKey
	amounts
	ways       table[way, waitWay]
	work, via  tally[string]
	holders    tally[sites.Site]
	siteLabels table[string, struct{}]
	reached    int  // the least number among those labels
	feedsGPU   bool // one of its threads launches work
}

// way is how a line comes to wait.
type way struct{ call, reason, operator string }

type waitWay struct {
	way
	amounts
	operators []string
	clues     clues
}

// waitGroup is sync points that mask each other.
type waitGroup struct {
	gain    time.Duration
	leftOut time.Duration // the gain of members outside the part that repeats
	lines   table[*waitLine, struct{}]
}

// claimGroupGains gives a group's gain to its members that repeat. The profile has
// it on the last member, which may be the one sync after the loop.
func (w *waitSums) claimGroupGains() {
	for _, group := range w.groups.values {
		if lines := group.lines.keys; len(lines) > 0 {
			lines[len(lines)-1].gain += group.leftOut
			group.gain, w.gain = group.gain+group.leftOut, w.gain+group.leftOut
		}
	}
}

func (a *analysis) addWait(s *sample) {
	w := &a.waits
	siteLabel := s.label(pprofout.LabelSite)
	if s.cause > 0 && s.counts && siteLabel != "" && isLaunched(s.Leaf) {
		w.launchedAt.at(siteLabel).add(a.launchSite(s), s.cause)
	}
	here := amounts{s.wait, s.gain, s.syncs}
	if here == (amounts{}) {
		return
	}
	how := way{s.Call, s.label(pprofout.LabelReason), outermost(s.operators)}
	w.waited, w.syncs = w.waited+s.wait, w.syncs+s.syncs
	call := w.calls.at(callKey{s.site, s.Call})
	call.add(here)
	// In a hang, the work was launched in an earlier part of the run.
	feedsGPU := a.launches.threads[s.thread()] || a.totals.Part.Run != "" && len(a.launches.threads) == 0
	call.feedsGPU = call.feedsGPU || feedsGPU
	call.operators.add(how.operator, here.weight())
	call.reasons.add(how.reason, here.weight())
	if s.wait > 0 {
		call.work.add(s.work(), s.wait)
	}
	together := s.label(pprofout.LabelTogether)
	if !s.counts {
		if together != "" {
			w.groups.at(together).leftOut += s.gain
		}
		return
	}

	key := lineKey{s.site, how.kind(s.site)}
	line := w.lines.at(key)
	line.lineKey = key
	line.add(here)
	line.feedsGPU = line.feedsGPU || feedsGPU
	if sums := line.ways.at(how); sums.clues == nil {
		*sums = waitWay{how, here, s.operators, cluesOf(s)}
	} else {
		sums.add(here)
	}
	if s.wait > 0 {
		line.work.add(s.work(), s.wait)
		line.via.add(s.label(pprofout.LabelVia), s.wait)
	}
	if len(s.Meanwhile) > 0 && s.wait > 0 {
		line.holders.add(a.siteOf(s.Meanwhile), s.wait)
	}
	inOwnRun, _, _ := strings.Cut(siteLabel, "@")
	if number, err := strconv.Atoi(strings.TrimPrefix(inOwnRun, "w")); err == nil {
		line.siteLabels.at(siteLabel)
		line.reached = min(cmp.Or(line.reached, number), number)
	}
	w.gain += s.gain
	w.ranks.at(s.label(pprofout.LabelRank))
	if together != "" {
		group := w.groups.at(together)
		group.gain += s.gain
		group.lines.at(line)
	}
}

func (w way) is(reasons ...event.Reason) bool {
	for _, reason := range reasons {
		if w.reason == reason.String() {
			return true
		}
	}
	return false
}

func (w way) isCopy() bool { return w.is(event.BlockingCopy, event.PageableCopy) }

// isSyncAfterCopy is true of the second half of a copy and its sync.
func (w way) isSyncAfterCopy() bool {
	return w.is(event.BlockingCopy) && strings.HasSuffix(w.call, "StreamSynchronize")
}

func (w way) kind(site sites.Site) string {
	switch {
	case !w.isCopy() && !w.is(event.Explicit, event.Free):
		return w.reason
	case site.Line != 0:
		return ""
	case w.isCopy():
		return "copy " + w.operator
	}
	return w.call
}
