package depgraph

import "slices"

// A segment is replayed dozens of times, so it is first cut down to its joins: the
// waits that can be removed, and the moments where many chains meet. What any other
// moment saves is a formula of a few joins, so nothing is lost. The example has one join a
// step, its sync, however many kernels the step launches.

// With fewer, even one stream needs a join for most launches.
const mostTerms = 4

// formula is what a moment saves: the least of what some joins save, each plus a slack.
// The places beyond its terms repeat the first, with no less slack, so that a replay need not branch.
type formula struct {
	slack [mostTerms]int64
	join  [mostTerms]int32
	terms int32
}

func only(join int32) formula {
	return formula{join: [mostTerms]int32{join, join, join, join}, terms: 1}
}

func (f *formula) of(saved []int64) int64 {
	return min(saved[f.join[0]]+f.slack[0], saved[f.join[1]]+f.slack[1], saved[f.join[2]]+f.slack[2], saved[f.join[3]]+f.slack[3])
}

// follow starts a formula as that of a cause.
func (f *formula) follow(cause *formula, slack int64) {
	f.terms, f.join = cause.terms, cause.join
	for i := range f.slack {
		f.slack[i] = cause.slack[i] + slack
	}
}

// include adds the terms of a cause, unless they are too many.
func (f *formula) include(cause *formula, slack int64) bool {
next:
	for i, join := range cause.join[:cause.terms] {
		for j, known := range f.join[:f.terms] {
			if known == join {
				f.slack[j] = min(f.slack[j], cause.slack[i]+slack)
				continue next
			}
		}
		if f.terms == mostTerms {
			return false
		}
		f.join[f.terms], f.slack[f.terms] = join, cause.slack[i]+slack
		f.terms++
	}
	return true
}

// Digest is what a replay needs of a segment.
type Digest struct {
	first   ID
	joins   []formula // of earlier ones, or of itself if it is given
	given   []given
	removed []removable
	ends    []end
	sites   []Site  // by index
	leaves  []int32 // the joins that a Job may tie to other graphs. Until then each follows the one before it.
}

// given is a join that stands for a moment of an earlier segment.
type given struct {
	join int32
	back int32 // in segments
	formula
}

// removable is a join that, without its wait, follows its first cause alone.
type removable struct {
	join, site int32
	saves      int64
}

type end struct {
	time int64
	formula
}

// Size is about the bytes that the digest takes.
func (d *Digest) Size() int {
	return 200 + 56*cap(d.joins) + 64*(cap(d.given)+cap(d.ends)) + 16*cap(d.removed) + 4*(cap(d.sites)+cap(d.leaves))
}

// run works out what each join but the given saves, without the waits whose sites are marked.
func (d *Digest) run(saved []int64, removed []bool) {
	next := 0
	follow := func(until int) {
		for ; next < until; next++ {
			saved[next] = d.joins[next].of(saved)
		}
	}
	for _, r := range d.removed {
		if removed[r.site] {
			follow(int(r.join))
			saved[next] = saved[d.joins[next].join[0]] + r.saves
			next++
		}
	}
	follow(len(d.joins))
}

// end returns when the last of the segment's tracks ended, and when it would.
func (d *Digest) end(saved []int64) (recorded, predicted int64) {
	for i := range d.ends {
		last := &d.ends[i]
		recorded, predicted = max(recorded, last.time), max(predicted, last.time-last.of(saved))
	}
	return recorded, predicted
}

// isOutOfReach says whether all moments before one are too far back for a segment.
func isOutOfReach(before, first ID) bool { return before+reach <= first }

// digester digests the segments of one graph, in their order.
type digester struct {
	*Digest
	formulas []formula          // of each moment, from the first of the oldest segment in reach
	firsts   []ID               // of the segments in reach
	imported map[int64]*formula // those of earlier moments, as this segment sees them
	spare    []formula
}

// digestAlone takes no earlier moment to move, so one digester can serve all graphs.
func (d *digester) digestAlone(s *segment) *Digest {
	d.formulas, d.firsts = d.formulas[:0], d.firsts[:0]
	return d.digest(s)
}

// digest returns joins that last until it is called again.
func (d *digester) digest(s *segment) *Digest {
	for len(d.firsts) > 1 && isOutOfReach(d.firsts[1], s.first) {
		d.formulas = slices.Delete(d.formulas, 0, int(d.firsts[1]-d.firsts[0]))
		d.firsts = slices.Delete(d.firsts, 0, 1)
	}
	// Join 0 never moves.
	d.Digest = &Digest{first: s.first, sites: s.indexSites(), joins: append(d.spare[:0], only(0))}
	d.firsts, d.imported = append(d.firsts, s.first), map[int64]*formula{}
	earlier, waits, meetings := len(d.formulas), s.waits, s.meetings
	d.formulas = slices.Grow(d.formulas, len(s.moments))[:earlier+len(s.moments)]
	own := d.formulas[earlier:]
	formulaOf := func(i int) *formula {
		if i >= 0 {
			return &own[i]
		}
		return d.formulaOfEarlier(int64(s.first) + int64(i))
	}
	for i := range s.moments {
		m, f := &s.moments[i], &own[i]
		a, b := formulaOf(i-int(m.back[0])), formulaOf(i-int(m.back[1]))
		isRemovable := len(waits) > 0 && waits[0].id == s.first+ID(i)
		if isRemovable {
			d.collapse(a)
		}
		for f.follow(a, m.slack[0]); !f.include(b, m.slack[1]); f.follow(a, m.slack[0]) {
			if a.terms > b.terms {
				d.collapse(a)
			} else {
				d.collapse(b)
			}
		}
		if isRemovable {
			*f = d.addJoin(*f)
			d.removed, waits = append(d.removed, removable{f.join[0], int32(waits[0].siteIndex), a.slack[0] + waits[0].Saves}), waits[1:]
		}
		if len(meetings) > 0 && meetings[0] == s.first+ID(i) {
			*f = d.addJoin(d.addJoin(*f))
			d.leaves, meetings = append(d.leaves, f.join[0]), meetings[1:]
		}
	}
	for _, last := range s.ends {
		d.ends = append(d.ends, end{last.Time, *formulaOf(max(int(last.ID)-int(s.first), -reach))})
	}
	d.spare = d.joins
	return d.Digest
}

func (d *Digest) addJoin(f formula) formula {
	d.joins = appendDoubling(d.joins, f)
	return only(int32(len(d.joins) - 1))
}

// collapse leaves a formula with one term.
func (d *digester) collapse(f *formula) {
	if f.terms > 1 {
		*f = d.addJoin(*f)
	}
}

func (d *digester) formulaOfEarlier(id int64) *formula {
	if d.imported[id] != nil {
		return d.imported[id]
	}
	f := only(0)
	if id >= int64(d.firsts[0]) {
		back := 1
		for int64(d.firsts[len(d.firsts)-1-back]) > id {
			back++
		}
		f = d.addJoin(only(int32(len(d.joins))))
		d.given = append(d.given, given{f.join[0], int32(back), d.formulas[id-int64(d.firsts[0])]})
	}
	d.imported[id] = &f
	return &f
}
