package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// A rank keeps this many of each kind of cause, so that thousands of ranks fit in memory.
const mostCauses = 48

const longUnsampled = 8 * time.Millisecond

// RankSums is what comparing ranks needs to know of one of them, in one profile.
type RankSums struct {
	rank, jobSize int
	isDevice      bool // it is a GPU of a run that has no rank labels
	start, end    time.Time
	span          time.Duration
	steps         int64

	// In the part that repeats:
	waited, compute, idle time.Duration
	waitsIn               string
	unseen                time.Duration // more waiting, if the job waits in MPI
	usesMPI               bool
	causes                [evidenceKinds]map[causeKey]cause
	gains                 map[sites.Site]time.Duration

	log             *rankLog // nil if it has none
	idleInCalls     time.Duration
	waiting, caused time.Duration // once the logs have been matched
	began           time.Duration // likewise: how long after the first rank's its run did
}

// RankReader takes the ranks out of one run after another. It remembers what
// it has learnt of their functions, and is for one goroutine.
type RankReader struct {
	finder *sites.Finder
	traits *traitCache
	named  map[namedCause]*namedCause // the ranks of a job share most
}

// NewRankReader takes mine as in Options.
func NewRankReader(mine []string) *RankReader {
	return &RankReader{finder: sites.NewFinder(nil, mine), traits: new(traitCache), named: map[namedCause]*namedCause{}}
}

// Read returns the ranks that launch work in a run, for Options.Ranks.
func (r *RankReader) Read(of *run.Run) []RankSums {
	byDevice := ranksByDevice(of)
	if byDevice == nil && len(of.Ranks()) == 0 {
		return nil
	}
	r.finder.Use(&of.Catalog)
	defer r.finder.Use(nil)
	a := &analysis{run: of, finder: r.finder, gpus: gpusInUse(of.Devices), traits: r.traits, kinds: collective.NewKinds(&of.Catalog, nil)}
	a.eachSample(func(s *sample) bool { return s.Launches+s.Syncs > 0 }, a.launches.addCaller)
	return a.rankSums(r.named, byDevice)
}

// ranksByDevice numbers the GPUs of a run whose collectives have no rank labels, as under vLLM or JAX. It is nil for any other.
func ranksByDevice(of *run.Run) map[string]string {
	ranks := map[string]string{}
	for _, device := range of.Devices {
		if slices.ContainsFunc(of.Collectives, func(l collective.Log) bool { return l.Device == device.Label }) {
			ranks[device.Label] = device.Label
		}
	}
	if len(ranks) < 2 || slices.ContainsFunc(of.Collectives, func(l collective.Log) bool { return l.Rank != "" }) {
		return nil
	}
	// That puts cuda:9 before cuda:10.
	for i, label := range slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }) {
		ranks[label] = fmt.Sprint("r", i)
	}
	return ranks
}

// rankTally is a rank whose samples are being added up.
type rankTally struct {
	causes                         [evidenceKinds]table[causeKey, cause]
	launches                       tally[thread] // by how many
	main                           thread
	repeats                        []int64 // how often each stack launched
	gpus                           map[event.DeviceID]bool
	compute, idle, host            time.Duration
	inKernels, idleInCalls, unseen time.Duration
	inCalls                        tally[thread]
	unseenAs                       table[causeKey, cause]
	waitsIn                        tally[string]
	gains                          tally[sites.Site]
	byStack                        map[event.StackID]namedCause
}

// rankSums needs the functions that launch to be known.
func (a *analysis) rankSums(named map[namedCause]*namedCause, byDevice map[string]string) []RankSums {
	rankOf := func(s *sample) string {
		if byDevice != nil {
			return byDevice[event.Entry(a.run.Devices, s.Device).Label]
		}
		return s.thread.Rank
	}
	var ranks table[string, rankTally]
	a.eachValue(func(s *sample) {
		if label := rankOf(s); label != "" && s.Launches > 0 {
			r := ranks.at(label)
			if r.launches.add(s.thread, time.Duration(s.Launches)); s.counts {
				r.repeats = append(r.repeats, s.Launches)
			}
		}
	})
	for _, r := range ranks.values {
		r.main, r.gpus, r.byStack = r.launches.largest(), map[event.DeviceID]bool{}, map[event.StackID]namedCause{}
	}
	a.eachSample(func(s *sample) bool {
		_, isRank := ranks.index[rankOf(s)]
		return isRank && (s.gpuTime > 0 || s.idle > 0 || s.gain > 0 || s.hostTime > 0 && s.Phase != attribution.OneOff || !a.run.Timed && s.wait > 0)
	}, func(s *sample) { a.addToRank(ranks.at(rankOf(s)), s) })

	var all []RankSums
	keys := &collective.Keys{Catalog: &a.run.Catalog}
	for i, r := range ranks.values {
		if number, ok := run.RankNumber(ranks.keys[i]); ok {
			sums := a.finishRank(number, r)
			sums.isDevice = byDevice != nil
			sums.log = a.logOf(func(l *collective.Log) bool { return cmp.Or(byDevice[l.Device], l.Rank) == ranks.keys[i] }, r, keys, named)
			all = append(all, sums)
		}
	}
	return all
}

func (a *analysis) addToRank(r *rankTally, s *sample) {
	repeats := s.counts || s.Phase == attribution.AwaitingRequest
	if s.gain > 0 && s.counts {
		r.gains.add(gainSite(s), s.gain)
	}
	// With no GPU times, a wait stands for the work that it covers.
	work := s.gpuTime
	if !a.run.Timed {
		work = s.wait
	}
	if work > 0 && repeats && a.run.Work(s.Leaf) != "" {
		if a.gpus.has(s.Device) {
			r.gpus[s.Device] = true
		}
		if a.isCollective(s) {
			r.inKernels += work
			r.waitsIn.add(s.work, work)
		} else {
			r.compute += work
			r.causes[onGPU].at(causeKey{work: s.work}).add(cause{time: work, line: a.launchSite(s)})
		}
	}
	idle, host := s.idle, s.hostTime
	if !a.gpus.has(s.Device) {
		idle = 0
	}
	if s.Phase == attribution.OneOff || r.launches.find(s.thread) == 0 {
		host = 0
	}
	if idle == 0 && host == 0 {
		return
	}
	if repeats {
		r.idle += idle
	}
	pattern, explained := a.patternOf(s)
	if s.thread == r.main {
		r.host += host
	}
	if pattern == patternPeers {
		r.inCalls.add(s.thread, host)
		if repeats {
			r.idleInCalls += idle
		}
		r.waitsIn.add(s.stack[explained-1].Name, host)
		return
	}
	// On a crowded host, MPI waits by yielding its core. It is then neither blocked nor
	// running at a tick, so no sample falls in gaps far longer than their period.
	if pattern == patternUnsampled && repeats && idle >= longUnsampled*time.Duration(max(s.Gaps, 1)) {
		r.unseen += idle
		r.unseenAs.at(causeKey{function: s.site.Key()}).add(cause{time: idle, gaps: s.Gaps, pattern: pattern, line: s.site})
		return
	}
	key, found := a.causeOf(s, pattern, explained)
	if _, isKnown := r.byStack[s.Stack]; !isKnown || idle > 0 {
		r.byStack[s.Stack] = namedCause{key, found}
	}
	if idle > 0 {
		kind := happensOnce
		if repeats {
			kind = onGPU
		}
		found.time, found.gaps = idle, s.Gaps
		r.causes[kind].at(key).add(found)
	}
	if host > 0 && s.thread == r.main {
		found.time, found.gaps = host, 0
		r.causes[onHost].at(key).add(found)
	}
}

func (a *analysis) finishRank(number int, r *rankTally) RankSums {
	gpus := time.Duration(max(len(r.gpus), 1))
	start := time.Unix(0, a.run.StartUnixNs)
	inCalls := max(r.inCalls.find(r.inCalls.largest()), r.idleInCalls/gpus)
	sums := RankSums{
		rank: number, jobSize: a.run.JobSize, start: start, end: start.Add(a.run.Wall), span: a.gpus.busy + a.gpus.idle,
		waited: r.inKernels/gpus + inCalls, compute: r.compute / gpus, idle: r.idle / gpus, waitsIn: r.waitsIn.largest(),
		idleInCalls: r.idleInCalls / gpus, gains: map[sites.Site]time.Duration{},
	}
	for _, site := range r.gains.top(mostCauses) {
		sums.gains[site] = r.gains.find(site)
	}
	if r.inKernels == 0 {
		sums.unseen = max((r.idleInCalls+r.unseen)/gpus-inCalls, 0)
	} else {
		for i, found := range r.unseenAs.values {
			r.causes[onGPU].at(r.unseenAs.keys[i]).add(*found)
		}
	}
	sums.usesMPI = slices.ContainsFunc(a.run.Catalog.Modules, func(m event.Module) bool { return strings.Contains(m.Path, "/libmpi") })
	if !a.run.Timed {
		sums.span = r.host + sums.compute + r.inKernels/gpus
	}
	// Layers and buckets launch several times a step, and little else less than once.
	if slices.Sort(r.repeats); len(r.repeats) > 0 {
		sums.steps = r.repeats[len(r.repeats)/4]
	}
	for kind := range r.causes {
		causes := &r.causes[kind]
		keys := slices.Clone(causes.keys)
		sortBy(keys, func(key causeKey) time.Duration { return causes.find(key).time })
		sums.causes[kind] = map[causeKey]cause{}
		for i, key := range keys {
			if found := causes.find(key); i < mostCauses || key.pattern != "" {
				if evidence(kind) != onHost {
					found.time /= gpus
				}
				sums.causes[kind][key] = found
			}
		}
	}
	return sums
}
