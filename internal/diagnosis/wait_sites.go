package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
)

func (a *analysis) waitSites() []WaitSite {
	all := []WaitSite{}
	for i, call := range a.waits.calls.values {
		key := a.waits.calls.keys[i]
		all = append(all, WaitSite{
			Site: key.site, Call: key.call, Operator: call.operators.largest(), Reason: call.reasons.largest(),
			Syncs: call.syncs, LoopSyncs: call.loopSyncs, Ranks: a.ranksAt(call), Waited: call.waited, Gain: call.gain, Passive: !call.feedsGPU,
			WaitsFor: namedShares(&call.work, len(call.work.keys)),
		})
	}
	sortBy(all, func(site WaitSite) time.Duration { return site.Waited })
	return all
}

// ranksAt takes processes with no labels to be all alike.
func (a *analysis) ranksAt(call *callSums) int64 {
	if len(call.ranks.keys) == 0 || slices.Contains(call.ranks.keys, "") {
		return int64(a.lanes)
	}
	return int64(len(call.ranks.keys))
}

// Add takes in another site.
func (w *WaitSite) Add(more WaitSite) {
	if w.LoopSyncs == 0 {
		w.Ranks = more.Ranks
	} else if more.LoopSyncs > 0 {
		w.Ranks = max(w.Ranks, more.Ranks)
	}
	w.Syncs, w.LoopSyncs, w.Waited, w.Gain = w.Syncs+more.Syncs, w.LoopSyncs+more.LoopSyncs, w.Waited+more.Waited, w.Gain+more.Gain
	w.WaitsFor, w.Passive = slices.Concat(w.WaitsFor, more.WaitsFor), w.Passive && more.Passive
}

// WaitKey is what a wait site keeps from one build to the next.
type WaitKey struct {
	sites.Key
	Call string
}

// WaitsByKey sums the wait sites that share a key, each at the line of the largest.
// The keys come in the order of WaitSites.
func (r *Report) WaitsByKey() (keys []WaitKey, sums map[WaitKey]WaitSite) {
	sums = map[WaitKey]WaitSite{}
	for _, site := range r.WaitSites {
		key := WaitKey{site.Key(), cmp.Or(site.Call, "unknown")}
		sum, seen := sums[key]
		if !seen {
			keys, sums[key] = append(keys, key), site
			continue
		}
		sum.Add(site)
		sums[key] = sum
	}
	return keys, sums
}

// Recurs says whether a longer run would wait here more. A wait that is no sync point is taken to.
func (w WaitSite) Recurs() bool { return w.LoopSyncs > 0 || w.Syncs == 0 }

// String is the site and what it calls: "train.py:97 step (aten::item)".
func (w WaitSite) String() string { return Describe(w.Site, w.Operator, w.Call) }

// Describe names a site and the first of its operators and calls that is known.
func Describe(site sites.Site, called ...string) string {
	if name := cmp.Or(called...); name != "" && name != site.Function {
		return site.String() + " (" + name + ")"
	}
	return site.String()
}

// String is the site and what the user called there.
func (p Place) String() string { return Describe(p.Site, p.Outer, p.Operator, p.Call) }
