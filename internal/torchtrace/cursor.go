package torchtrace

import (
	"cmp"
	"math"
	"slices"
)

// cursor walks through a thread's spans, and knows which are open. They need not nest: an
// annotation begins inside one Python call, and ends inside another.
type cursor struct {
	stacks *stacks
	ahead  []span
	open   []openSpan // by start
	root   nodeID     // what all of them are under
}

type openSpan struct {
	end      int64
	firstEnd int64 // of this and those before it
	frame    frameID
	node     nodeID // 0 until it is asked for
}

// sortSpans puts a caller before its callee, also where their times are the same.
func (t *trace) sortSpans() {
	for _, thread := range t.threads {
		slices.SortFunc(thread.spans, func(a, b span) int {
			if a.start != b.start {
				return cmp.Compare(a.start, b.start)
			}
			return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(t.frames.all[a.frame].kind, t.frames.all[b.frame].kind), cmp.Compare(a.order, b.order))
		})
	}
}

func (c *cursor) firstEnd() int64 {
	if len(c.open) == 0 {
		return math.MaxInt64
	}
	return c.open[len(c.open)-1].firstEnd
}

// nextChange returns when the stack next changes.
func (c *cursor) nextChange() int64 {
	if len(c.ahead) == 0 {
		return c.firstEnd()
	}
	return min(c.firstEnd(), c.ahead[0].start)
}

// moveTo applies the changes up to and at a time.
func (c *cursor) moveTo(time int64) {
	if c.firstEnd() <= time {
		kept := len(c.open)
		for kept > 0 && c.open[kept-1].firstEnd <= time {
			kept--
		}
		rest := c.open[kept:]
		c.open = c.open[:kept]
		for _, s := range rest {
			c.push(s.end, s.frame, time)
		}
	}
	for ; len(c.ahead) > 0 && c.ahead[0].start <= time; c.ahead = c.ahead[1:] {
		c.push(c.ahead[0].end, c.ahead[0].frame, time)
	}
}

func (c *cursor) push(end int64, frame frameID, now int64) {
	if end > now && len(c.open) < deepestStack {
		c.open = append(c.open, openSpan{end: end, firstEnd: min(end, c.firstEnd()), frame: frame})
	}
}

func (c *cursor) setRoot(root nodeID) {
	c.root = root
	for i := range c.open {
		c.open[i].node = 0
	}
}

// node returns the stack of the first so many open spans.
func (c *cursor) node(depth int) nodeID {
	if depth == 0 {
		return c.root
	}
	s := &c.open[depth-1]
	if s.node == 0 {
		s.node = c.stacks.child(c.node(depth-1), s.frame)
	}
	return s.node
}

// innermost returns the innermost open span that is no annotation, or nil.
func (c *cursor) innermost() *frame {
	for i := len(c.open) - 1; i >= 0; i-- {
		if f := &c.stacks.frames.all[c.open[i].frame]; f.kind != annotationCategory {
			return f
		}
	}
	return nil
}

// nodeOf returns the stack of a call that starts now.
func (c *cursor) nodeOf(call *call) nodeID {
	if call.isEarlier {
		return c.stacks.child(c.stacks.child(0, c.stacks.frames.remark("before the trace")), call.frame)
	}
	depth := len(c.open)
	for depth > 0 && (c.stacks.frames.all[c.open[depth-1].frame].kind == callCategory || c.open[depth-1].end < call.end-microsecond) {
		depth--
	}
	return c.stacks.child(c.node(depth), call.frame)
}
