package depgraph

import "slices"

// The recorder's cost makes moments late. Before a segment is replayed, it is turned into
// that of the program alone: each moment moves as much earlier as it would come without the
// cost, and its slacks follow. Every gain and forecast is then of the program alone.
//
// Say the launch in the package's example costs the recorder 1 ms. Kernel 2 then ends 1 ms
// earlier, and kernel 1 has 4 ms of slack. So removing the sync saves 4 ms, not 5.

// Lateness asks that Sum be told how much more a moment is late than the one before it in some series.
type Lateness struct {
	Series uint32
	Sum    *int64
}

type cost struct {
	id   ID
	time int64
	Lateness
}

// alone is the graph's state for this.
type alone struct {
	costs  []cost           // in the order of their moments
	late   []int64          // of the moments in reach, by ID modulo their number
	latest map[uint32]int64 // of each series
}

// Charge says that the recorder held the latest moment up, whichever cause was the tighter.
func (g *Graph) Charge(time int64, of Lateness) {
	g.costs = append(g.costs, cost{g.Last(), min(time, maxSlack), of})
}

// IsCharged says whether any moment can be late.
func (g *Graph) IsCharged() bool { return g.late != nil || len(g.costs) > 0 }

func (a *alone) takeOutCosts(s *segment) {
	if a.late == nil && len(a.costs) == 0 {
		return
	}
	if a.late == nil {
		a.late, a.latest = make([]int64, reach), map[uint32]int64{}
	}
	costs, waits := a.costs, s.waits
	for i := range s.moments {
		m, id := &s.moments[i], s.first+ID(i)
		first, second := a.late[(id-ID(m.back[0]))%reach], a.late[(id-ID(m.back[1]))%reach]
		// Slack that both causes have is what a change of speed saves, which stays.
		change := min(m.slack[0], m.slack[1])
		late := min(first+m.slack[0], second+m.slack[1]) - change
		m.slack = [2]int64{min(first+m.slack[0]-late, maxSlack), min(second+m.slack[1]-late, maxSlack)}
		if len(waits) > 0 && waits[0].id == id {
			waits[0].Saves, waits = max(0, min(waits[0].Saves+first-late, maxSlack)), waits[1:]
		}
		if len(costs) > 0 && costs[0].id == id {
			c := &costs[0]
			if late += c.time; c.Sum != nil {
				if before, known := a.latest[c.Series]; known {
					*c.Sum += late - before
				}
				a.latest[c.Series] = late
			}
			costs = costs[1:]
		}
		a.late[id%reach] = late
	}
	a.costs = slices.Delete(a.costs, 0, len(a.costs)-len(costs))
	for i := range s.ends {
		if last := &s.ends[i]; s.first+ID(len(s.moments))-last.ID <= reach {
			last.Time -= a.late[last.ID%reach]
		}
	}
}
