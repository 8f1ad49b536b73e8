package against

import (
	"cmp"
	"slices"
	"unsafe"
)

// pair is a thread of each run, either of which may have no calls, and where they part.
type pair struct {
	old, new *thread
	common   int
}

// side is what one run did at a difference. A thread that made no more calls has no entry.
type side struct {
	thread *thread
	index  int
}

func (s side) entry() (entry, bool) {
	if s.index >= len(s.thread.entries) {
		return entry{}, false
	}
	return s.thread.entries[s.index], true
}

type difference struct{ old, new side }

func (p pair) difference() difference {
	return difference{side{p.old, p.common}, side{p.new, p.common}}
}

// when orders differences by this run's lines. What it never did comes last.
func (d difference) when() int64 {
	if made, ok := d.new.entry(); ok {
		return int64(made.line)
	}
	missed, _ := d.old.entry()
	return 1<<32 + int64(missed.line)
}

func earliest(differences []difference) (difference, bool) {
	if len(differences) == 0 {
		return difference{}, false
	}
	return slices.MinFunc(differences, func(a, b difference) int { return cmp.Compare(a.when(), b.when()) }), true
}

func commonCalls(a, b *thread) int {
	n := 0
	for n < len(a.entries) && n < len(b.entries) && a.entries[n].call == b.entries[n].call {
		n++
	}
	return n
}

func (t *thread) sequence() string {
	ids := make([]callID, len(t.entries))
	for i, e := range t.entries {
		ids[i] = e.call
	}
	return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(ids))), len(ids)*int(unsafe.Sizeof(ids[0])))
}

// unequalPairs matches threads by their calls, since neither their ids nor the order in
// which they start is the same twice. It leaves out those that agree to the end.
func unequalPairs(old, new []*thread) []pair {
	waiting := map[string][]*thread{}
	for _, t := range old {
		sequence := t.sequence()
		waiting[sequence] = append(waiting[sequence], t)
	}
	taken := map[*thread]bool{}
	for _, t := range new {
		sequence := t.sequence()
		if twins := waiting[sequence]; len(twins) > 0 {
			taken[t], taken[twins[0]], waiting[sequence] = true, true, twins[1:]
		}
	}
	settled := func(t *thread) bool { return taken[t] || len(t.entries) == 0 }
	old, new = slices.DeleteFunc(slices.Clone(old), settled), slices.DeleteFunc(slices.Clone(new), settled)

	var pairs []pair
	for _, candidate := range candidates(old, new) {
		if !taken[candidate.old] && !taken[candidate.new] {
			taken[candidate.old], taken[candidate.new], pairs = true, true, append(pairs, candidate)
		}
	}
	for _, t := range slices.DeleteFunc(old, settled) {
		pairs = append(pairs, pair{old: t, new: &thread{}})
	}
	for _, t := range slices.DeleteFunc(new, settled) {
		pairs = append(pairs, pair{old: &thread{}, new: t})
	}
	return pairs
}

// candidates are the pairs of threads that started at about the same turn, likeliest first.
func candidates(old, new []*thread) []pair {
	const reach = 64
	var pairs []pair
	for distance := range reach {
		for i, t := range new {
			for _, j := range slices.Compact([]int{i - distance, i + distance}) {
				if j >= 0 && j < len(old) {
					pairs = append(pairs, pair{old[j], t, commonCalls(old[j], t)})
				}
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.common, a.common) })
	return pairs
}

// firstDifference allows for threads that share their work in another way. Where several
// have parted, only a call that one run made more often than the other is a difference.
func (c *Comparison) firstDifference(pairs []pair) (difference, bool) {
	if len(pairs) == 1 {
		return pairs[0].difference(), true
	}
	// How many more of each call this run made, and how many the log has.
	surplus, logged := make([]int, len(c.catalog.calls)), make([]int, len(c.catalog.calls))
	for _, p := range pairs {
		for _, e := range p.new.entries[p.common:] {
			surplus[e.call]++
		}
		for _, e := range p.old.entries[p.common:] {
			surplus[e.call]--
			logged[e.call]++
		}
	}
	for id, made := range c.catalog.calls {
		if made.regard == countsIfNew && logged[id] > 0 {
			surplus[id] = 0 // each thread has its own
		}
	}
	extra := func(id callID) bool { return surplus[id] > 0 }
	lacking := func(id callID) bool { return surplus[id] < 0 }
	var found []difference
	for _, p := range pairs {
		if made, ok := p.new.find(p.common, extra); ok {
			found = append(found, difference{c.counterpart(pairs, p, made, lacking), made})
		} else if missed, ok := p.old.find(p.common, lacking); ok {
			found = append(found, difference{missed, side{p.new, len(p.new.entries)}})
		}
	}
	return earliest(found)
}

func (t *thread) find(from int, matches func(callID) bool) (side, bool) {
	i := slices.IndexFunc(t.entries[from:], func(e entry) bool { return matches(e.call) })
	return side{t, from + i}, i >= 0
}

// counterpart is the call of the log that one made only in this run has likeliest replaced.
func (c *Comparison) counterpart(pairs []pair, own pair, made side, lacking func(callID) bool) side {
	if made.index == own.common {
		if there, ok := own.difference().old.entry(); !ok || lacking(there.call) {
			return own.difference().old
		}
	}
	function := c.catalog.calls[made.thread.entries[made.index].call].function
	for _, p := range append([]pair{own}, pairs...) {
		if found, ok := p.old.find(p.common, func(id callID) bool { return lacking(id) && c.catalog.calls[id].function == function }); ok {
			return found
		}
	}
	return side{own.old, min(made.index, len(own.old.entries))}
}

// firstWrongCopy looks past the other differences, at the copies alone.
func (c *Comparison) firstWrongCopy(pairs []pair) (difference, bool) {
	digest := func(s side) string { return c.catalog.calls[s.thread.entries[s.index].call].digest }
	isCopy := func(id callID) bool { return c.catalog.calls[id].digest != "" }
	logged := map[string]bool{}
	for _, p := range pairs {
		for _, e := range p.old.entries[p.common:] {
			logged[c.catalog.calls[e.call].digest] = true
		}
	}
	var found []difference
	for _, p := range pairs {
		for d := p.difference(); ; d.old.index, d.new.index = d.old.index+1, d.new.index+1 {
			var inOld, inNew bool
			d.old, inOld = p.old.find(d.old.index, isCopy)
			if d.new, inNew = p.new.find(d.new.index, isCopy); !inOld || !inNew {
				break
			}
			if digest(d.old) != digest(d.new) && (len(pairs) == 1 || !logged[digest(d.new)]) {
				found = append(found, d)
				break
			}
		}
	}
	return earliest(found)
}
