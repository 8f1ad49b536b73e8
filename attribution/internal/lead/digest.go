package lead

import "slices"

// A stretch is replayed dozens of times, so it is first cut down to its knots: the
// waits that can be removed, and the moments where more than two chains meet. Any
// other lead is a formula of two knots, so nothing is lost. The launches between two
// waits mostly need no knot at all.

// formula is a lead: the lesser of those of two knots, each plus a slack.
type formula struct {
	slack [2]int64
	knot  [2]int32
}

func only(knot int32) formula { return formula{knot: [2]int32{knot, knot}} }

func (f *formula) of(leads []int64) int64 {
	return min(leads[f.knot[0]]+f.slack[0], leads[f.knot[1]]+f.slack[1])
}

// include adds a term, unless that takes a third knot.
func (f *formula) include(knot int32, slack int64) bool {
	switch {
	case knot == f.knot[0]:
		f.slack[0] = min(f.slack[0], slack)
	case knot == f.knot[1]:
		f.slack[1] = min(f.slack[1], slack)
	case f.knot[0] == f.knot[1]:
		f.knot[1], f.slack = knot, [2]int64{min(f.slack[0], f.slack[1]), slack}
	default:
		return false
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
	return 200 + 24*cap(d.knots) + 32*(cap(d.given)+cap(d.ends)) + 16*cap(d.removed) + 4*cap(d.sites)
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
	formulas []formula       // of each moment, from the first of the oldest stretch in reach
	firsts   []ID            // of the stretches in reach
	imported map[int64]int32 // the knots of earlier moments
}

func (d *digester) digest(s *stretch) *Digest {
	for len(d.firsts) > 1 && isOutOfReach(d.firsts[1], s.first) {
		d.formulas, d.firsts = slices.Delete(d.formulas, 0, int(d.firsts[1]-d.firsts[0])), slices.Delete(d.firsts, 0, 1)
	}
	// Knot 0 never moves.
	d.Digest = &Digest{first: s.first, sites: s.placeSites(), knots: []formula{only(0)}}
	d.firsts, d.imported = append(d.firsts, s.first), map[int64]int32{}
	waits := s.waits
	for i := range s.moments {
		m, id := &s.moments[i], int64(s.first)+int64(i)
		a, b := d.formulaOf(id-int64(m.back[0])), d.formulaOf(id-int64(m.back[1]))
		isRemovable := len(waits) > 0 && int64(waits[0].id) == id
		f, fits := join(&a, &b, m)
		if !fits || isRemovable {
			a, b = d.tie(id-int64(m.back[0])), d.tie(id-int64(m.back[1]))
			f = formula{[2]int64{a.slack[0] + m.slack[0], b.slack[0] + m.slack[1]}, [2]int32{a.knot[0], b.knot[0]}}
		}
		if isRemovable {
			f = d.addKnot(f)
			d.removed, waits = append(d.removed, removable{f.knot[0], int32(waits[0].place), a.slack[0] + waits[0].Saves}), waits[1:]
		}
		d.formulas = append(d.formulas, f)
	}
	for _, last := range s.ends {
		d.ends = append(d.ends, end{last.Time, d.formulaOf(max(int64(last.ID), int64(s.first)-reach))})
	}
	return d.Digest
}

// join returns the formula of a moment whose causes have these, if one will do.
func join(a, b *formula, m *moment) (formula, bool) {
	f := formula{[2]int64{a.slack[0] + m.slack[0], a.slack[1] + m.slack[0]}, a.knot}
	fits := f.include(b.knot[0], b.slack[0]+m.slack[1]) && f.include(b.knot[1], b.slack[1]+m.slack[1])
	return f, fits
}

func (d *digester) addKnot(f formula) formula {
	d.knots = append(d.knots, f)
	return only(int32(len(d.knots) - 1))
}

// tie returns a moment's lead as a formula whose first term is all there is to it.
func (d *digester) tie(id int64) formula {
	f := d.formulaOf(id)
	if f.knot[0] != f.knot[1] {
		f = d.addKnot(f)
		d.formulas[id-int64(d.firsts[0])] = f
	}
	f.slack[0] = min(f.slack[0], f.slack[1])
	return f
}

func (d *digester) formulaOf(id int64) formula {
	if id >= int64(d.first) {
		return d.formulas[id-int64(d.firsts[0])]
	}
	return only(d.knotOfEarlier(id))
}

func (d *digester) knotOfEarlier(id int64) int32 {
	knot, known := d.imported[id]
	if known || id <= 0 {
		return knot
	}
	back := 1
	for int64(d.firsts[len(d.firsts)-1-back]) > id {
		back++
	}
	knot = d.addKnot(only(int32(len(d.knots)))).knot[0]
	d.imported[id], d.given = knot, append(d.given, given{knot, int32(back), d.formulas[id-int64(d.firsts[0])]})
	return knot
}
