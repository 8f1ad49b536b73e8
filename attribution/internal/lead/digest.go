package lead

import "slices"

// A stretch is replayed dozens of times, so it is first cut down to its knots: the
// waits that can be removed, and the moments where many chains meet. Any other lead
// is a formula of a few knots, so nothing is lost. The launches between two waits
// mostly need no knot at all.

// With fewer, even one stream needs a knot for most launches.
const mostTerms = 4

// formula is a lead: the least of those of some knots, each plus a slack.
type formula struct {
	slack [mostTerms]int64
	knot  [mostTerms]int32
	terms int32
}

func only(knot int32) formula { return formula{knot: [mostTerms]int32{knot}, terms: 1} }

func (f *formula) of(leads []int64) int64 {
	lead := leads[f.knot[0]] + f.slack[0]
	for i := int32(1); i < f.terms; i++ {
		lead = min(lead, leads[f.knot[i]]+f.slack[i])
	}
	return lead
}

// include adds the terms of a cause, unless they are too many.
func (f *formula) include(cause *formula, slack int64) bool {
next:
	for i, knot := range cause.knot[:cause.terms] {
		for j, known := range f.knot[:f.terms] {
			if known == knot {
				f.slack[j] = min(f.slack[j], cause.slack[i]+slack)
				continue next
			}
		}
		if f.terms == mostTerms {
			return false
		}
		f.knot[f.terms], f.slack[f.terms] = knot, cause.slack[i]+slack
		f.terms++
	}
	return true
}

// Digest is what a replay needs of a stretch.
type Digest struct {
	first   ID
	knots   []formula // of earlier ones, or of itself if it is given
	given   []given
	removed []removable
	ends    []end
	sites   []Site // by place
}

// given is a knot that stands for a moment of an earlier stretch.
type given struct {
	knot int32
	back int32 // in stretches
	formula
}

// removable is a knot that, without its wait, follows its first cause alone.
type removable struct {
	knot, place int32
	saves       int64
}

type end struct {
	time int64
	formula
}

// Size is about the bytes that the digest takes.
func (d *Digest) Size() int {
	return 200 + 56*cap(d.knots) + 64*(cap(d.given)+cap(d.ends)) + 16*cap(d.removed) + 4*cap(d.sites)
}

// run works out the leads of all knots but the given, without the waits whose places are marked.
func (d *Digest) run(leads []int64, removed []bool) {
	next := 0
	follow := func(until int) {
		for ; next < until; next++ {
			leads[next] = d.knots[next].of(leads)
		}
	}
	for _, r := range d.removed {
		if removed[r.place] {
			follow(int(r.knot))
			leads[next] = leads[d.knots[next].knot[0]] + r.saves
			next++
		}
	}
	follow(len(d.knots))
}

// end returns when the last of the stretch's tracks ended, and when it would.
func (d *Digest) end(leads []int64) (recorded, predicted int64) {
	for i := range d.ends {
		last := &d.ends[i]
		recorded, predicted = max(recorded, last.time), max(predicted, last.time-last.of(leads))
	}
	return recorded, predicted
}

// isOutOfReach says whether all moments before one are too far back for a stretch.
func isOutOfReach(before, first ID) bool { return before+reach <= first }

// digester digests the stretches of one graph, in their order.
type digester struct {
	*Digest
	formulas []formula          // of each moment, from the first of the oldest stretch in reach
	firsts   []ID               // of the stretches in reach
	imported map[int64]*formula // those of earlier moments, as this stretch sees them
	spare    []formula
}

// digestAlone takes no earlier moment to move, so one digester can serve all graphs.
func (d *digester) digestAlone(s *stretch) *Digest {
	d.formulas, d.firsts = d.formulas[:0], d.firsts[:0]
	return d.digest(s)
}

// digest returns knots that last until it is called again.
func (d *digester) digest(s *stretch) *Digest {
	for len(d.firsts) > 1 && isOutOfReach(d.firsts[1], s.first) {
		d.formulas = slices.Delete(d.formulas, 0, int(d.firsts[1]-d.firsts[0]))
		d.firsts = slices.Delete(d.firsts, 0, 1)
	}
	// Knot 0 never moves.
	d.Digest = &Digest{first: s.first, sites: s.placeSites(), knots: append(d.spare[:0], only(0))}
	d.firsts, d.imported = append(d.firsts, s.first), map[int64]*formula{}
	earlier, waits := len(d.formulas), s.waits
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
			d.tie(a)
		}
		for f.terms = 0; !f.include(a, m.slack[0]) || !f.include(b, m.slack[1]); f.terms = 0 {
			if a.terms > b.terms {
				d.tie(a)
			} else {
				d.tie(b)
			}
		}
		if isRemovable {
			*f = d.addKnot(*f)
			d.removed, waits = append(d.removed, removable{f.knot[0], int32(waits[0].place), a.slack[0] + waits[0].Saves}), waits[1:]
		}
	}
	for _, last := range s.ends {
		d.ends = append(d.ends, end{last.Time, *formulaOf(max(int(last.ID)-int(s.first), -reach))})
	}
	d.spare = d.knots
	return d.Digest
}

func (d *digester) addKnot(f formula) formula {
	d.knots = append(d.knots, f)
	return only(int32(len(d.knots) - 1))
}

// tie leaves a formula with one term.
func (d *digester) tie(f *formula) {
	if f.terms > 1 {
		*f = d.addKnot(*f)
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
		f = d.addKnot(only(int32(len(d.knots))))
		d.given = append(d.given, given{f.knot[0], int32(back), d.formulas[id-int64(d.firsts[0])]})
	}
	d.imported[id] = &f
	return &f
}
