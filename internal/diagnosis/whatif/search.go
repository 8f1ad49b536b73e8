package whatif

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution/event"
)

const (
	// The search chooses among this many lines.
	mostLines = 32
	// It makes at most this many passes to drop lines from the set that it found.
	mostDrops = 3
	// A smaller set will do if it gains all but one part in this many.
	nearlyAll = 20
	// A gain of less than one part in this many of the loop is not worth a change.
	negligible = 200
)

// search looks for the fewest lines whose waits are worth removing, beyond some that are gone.
type search struct {
	*predictor
	removed stackSet
	lines   []*line // by how much the others need them

	base, most saving // without any of the lines, and with all
	baseInLoop saving // if only the loop's waits were among those that are gone
}

// startSearch takes one pass, which tries each line alone, and all the others without it.
func (p *predictor) startSearch(removed stackSet) (*search, error) {
	s := &search{predictor: p, removed: removed}
	s.lines = p.lines(func(id event.StackID, st *stack) bool { return st.waitsInLoop && !removed[id] })
	s.lines = s.lines[:min(len(s.lines), mostLines)]
	removals := []stackSet{removed, s.union(s.lines, nil), p.inLoop(removed)}
	for _, l := range s.lines {
		removals = append(removals, removed.with(l.stacks), s.union(s.lines, l))
	}
	saved, err := p.saved(removals)
	if err != nil {
		return nil, err
	}
	s.base, s.most, s.baseInLoop = saved[0], saved[1], saved[2]
	worth := map[*line]time.Duration{}
	for i, l := range s.lines {
		worth[l] = max(saved[3+2*i].total-s.base.total, s.most.total-saved[4+2*i].total)
	}
	slices.SortStableFunc(s.lines, func(a, b *line) int { return cmp.Compare(worth[b], worth[a]) })
	return s, nil
}

func (s *search) union(lines []*line, except *line) stackSet {
	sets := make([]stackSet, 0, len(lines))
	for _, l := range lines {
		if l != except {
			sets = append(sets, l.stacks)
		}
	}
	return s.removed.with(sets...)
}

// finish returns the set, with the waits that were gone before, and what it saves.
func (s *search) finish() (stackSet, saving, error) {
	loop, gain := s.loop(), s.most.total-s.base.total
	if gain <= loop.span()/negligible {
		return s.removed.with(), s.base, nil
	}
	enough := s.most.total - gain/nearlyAll

	// One pass finds how many of the ranked lines it takes.
	var subsets [][]*line
	for n := 1; n < len(s.lines); n++ {
		subsets = append(subsets, s.lines[:n])
	}
	chosen, best := s.lines, s.most
	for pass := range 1 + mostDrops {
		found, saved, err := s.firstToSave(enough, subsets)
		if err != nil {
			return nil, saving{}, err
		}
		if found != nil {
			chosen, best = found, saved
		} else if pass > 0 {
			break
		}
		// Each further one drops a line that those after it have made needless.
		subsets = nil
		for i := len(chosen) - 2; i >= 0; i-- {
			subsets = append(subsets, slices.Concat(chosen[:i], chosen[i+1:]))
		}
	}
	return s.union(chosen, nil), best, nil
}

// firstToSave returns the first of the subsets whose removal saves enough, if one does.
func (s *search) firstToSave(enough time.Duration, subsets [][]*line) ([]*line, saving, error) {
	if len(subsets) == 0 {
		return nil, saving{}, nil
	}
	var removals []stackSet
	for _, subset := range subsets {
		removals = append(removals, s.union(subset, nil))
	}
	saved, err := s.saved(removals)
	if i := slices.IndexFunc(saved, func(s saving) bool { return s.total >= enough }); i >= 0 {
		return subsets[i], saved[i], nil
	}
	return nil, saving{}, err
}
