package attribution

import (
	"gpublame/attribution/event"
)

// This file lets faster host code shorten the delays that it causes on a stream.

// heldWork is work that started late, until the samples that tell why have come.
type heldWork struct {
	work  work // a copy, since old work forgets its thread
	ready int64
}

// holdDelays is only for a change of the host's speed.
func (g *gainModel) holdDelays(c *processGain, pieces []entry[*work], ahead int64) {
	for _, piece := range pieces {
		w, ready := piece.item, ahead
		if w.pred.isTimed() {
			ready = w.pred.end
		}
		if (w.node != 0 || w.pred.isUntimed()) && w.start-max(ready, w.handedOver()) > lateStart {
			c.held = append(c.held, heldWork{*w, ready})
		}
	}
}

func (g *gainModel) settleDelays(c *processGain, known int64) {
	kept := c.held[:0]
	for _, held := range c.held {
		w := &held.work
		if w.start >= known {
			kept = append(kept, held)
			continue
		}
		found := g.registry.delayOf(w, held.ready)
		if found.leaf == event.StreamOperation {
			found.stack, found.hostTime = g.samples.writerOf(w.thread.process, found.span, &c.lastWriter), found.end-found.start
		}
		c.graph.Hasten(w.done, g.whatIf.hostSaving(found.stack, found.hostTime))
	}
	clear(c.held[len(kept):])
	c.held = kept
}
