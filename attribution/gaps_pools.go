package attribution

import (
	"cmp"
	"maps"
	"slices"

	"gpublame/attribution/event"
)

// pool gathers a thread's gaps on one device that are too short to be sampled
// one by one.
type pool struct {
	device  event.DeviceID
	total   idle
	sampled weights
	endedBy map[*row]*idle // kept only until a sample comes

	latest map[*row]weights // see orAlike
}

func (t *thread) pool(device event.DeviceID) *pool {
	for _, p := range t.pools {
		if p.device == device {
			return p
		}
	}
	p := &pool{device: device, endedBy: map[*row]*idle{}, latest: map[*row]weights{}}
	t.pools = append(t.pools, p)
	return p
}

func (p *pool) add(origin *row, gap idle, sampled weights) {
	p.total.add(gap)
	if sampled != nil {
		for key, weight := range sampled {
			p.sampled.add(key, weight)
		}
		p.endedBy = nil
	}
	if p.endedBy != nil {
		sum := p.endedBy[origin]
		if sum == nil {
			sum = new(idle)
			p.endedBy[origin] = sum
		}
		sum.add(gap)
	}
}

// orAlike takes the samples of a gap that is hardly longer than their period. They come a little late, and
// so miss some such gaps. Those are taken to be like the latest one before the same launch.
func (p *pool) orAlike(origin *row, sampled weights) weights {
	if len(sampled) > 0 {
		p.latest[origin] = sampled
	}
	return p.latest[origin]
}

func (g *gapBlamer) settlePools(t *thread) {
	for _, p := range t.pools {
		for origin, gaps := range p.endedBy {
			g.charge(g.books.ledger.row(unsampled(origin)), *gaps)
		}
		g.shareAmong(p.sampled, t, p.device, p.total)
	}
	t.pools = nil
}

// unsampled is the key of host time before a launch, in which no sample fell.
func unsampled(origin *row) Key {
	return Key{Stack: origin.Stack, Group: origin.Group, Device: origin.Device, Leaf: event.Leaf{Kind: event.Unsampled}}
}

// shareAmong divides gaps among a thread's samples by their weights.
func (g *gapBlamer) shareAmong(sampled weights, t *thread, device event.DeviceID, gaps idle) {
	var sum int64
	for key, weight := range sampled {
		// In a damaged recording, weights can overflow.
		sampled[key] = max(1, weight)
		sum = addCapped(sum, sampled[key])
	}
	time, count := divider{total: gaps.time, sum: sum}, divider{total: gaps.count, sum: sum}
	// The order decides where the rounding goes.
	for _, key := range slices.SortedFunc(maps.Keys(sampled), compareActivities) {
		shown := Key{Stack: key.stack, Meanwhile: key.meanwhile, Group: t.Group, Device: device, State: event.State(key.state)}
		g.charge(g.books.ledger.row(shown), idle{time.share(sampled[key]), count.share(sampled[key])})
	}
}

func compareActivities(a, b activity) int {
	return cmp.Or(cmp.Compare(a.stack, b.stack), cmp.Compare(a.meanwhile, b.meanwhile), cmp.Compare(a.state, b.state))
}
