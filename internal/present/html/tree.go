package html

import (
	"cmp"
	"math"
	"slices"
)

// tree holds merged stacks. Node 0 is the root, and a node comes after its parent.
type tree struct {
	Up     []int32   `json:"up"` // how far back the parent is, which is mostly 1
	Frames []frameID `json:"frames"`
	// For each sample type, triples: a node, its own value in the verdict's part of the run, and that in the rest.
	Values [][]int64 `json:"values"`
}

type edge struct {
	parent int32
	frame  frameID
}

// amount is a node's own value of one sample type, in one part of the run.
type amount struct {
	node    int32
	column  int
	leftOut bool
	value   int64
}

type treeBuilder struct {
	columns int
	nodes   []edge
	// Most nodes have one child, so the map has only the others.
	firsts  []int32
	index   map[edge]int32
	amounts []amount
	latest  []int32 // the nodes of the path that was added last, which the next mostly shares
}

func newTreeBuilder(columns int) *treeBuilder {
	return &treeBuilder{columns: columns, nodes: []edge{{0, rootFrame}}, firsts: []int32{0}, index: map[edge]int32{}}
}

func (b *treeBuilder) child(parent int32, frame frameID) int32 {
	first, added := b.firsts[parent], int32(len(b.nodes))
	switch {
	case first == 0:
		b.firsts[parent] = added
	case b.nodes[first].frame == frame:
		return first
	case b.index[edge{parent, frame}] != 0:
		return b.index[edge{parent, frame}]
	default:
		b.index[edge{parent, frame}] = added
	}
	b.nodes, b.firsts = append(b.nodes, edge{parent, frame}), append(b.firsts, 0)
	return added
}

func (b *treeBuilder) add(path []frameID, values []int64, leftOut bool) {
	var node int32
	for depth, frame := range path {
		if depth >= len(b.latest) || b.nodes[b.latest[depth]].frame != frame {
			b.latest = append(b.latest[:depth], b.child(node, frame))
		}
		node = b.latest[depth]
	}
	for column, value := range values {
		if value > 0 {
			b.amounts = append(b.amounts, amount{node, column, leftOut, value})
		}
	}
}

// finish keeps the nodes that are widest in any graph. What the others held goes to
// a smallFrames node under the nearest one kept, so that totals stay exact.
func (b *treeBuilder) finish(most int) tree {
	if len(b.nodes) <= most {
		return b.encode()
	}
	kept := widest(b.widths(), most)
	small := newTreeBuilder(b.columns)
	moved := make([]int32, len(b.nodes))
	for node, e := range b.nodes[1:] {
		switch node++; {
		case kept[node]:
			moved[node] = small.child(moved[e.parent], e.frame)
		case kept[e.parent]:
			moved[node] = small.child(moved[e.parent], smallFrames)
		default:
			moved[node] = moved[e.parent]
		}
	}
	for _, a := range b.amounts {
		a.node = moved[a.node]
		small.amounts = append(small.amounts, a)
	}
	return small.encode()
}

// widest marks n nodes. No child is wider than its parent, which wins a tie.
func widest(widths []float64, n int) []bool {
	sorted := slices.Clone(widths)
	slices.Sort(sorted)
	least := sorted[len(sorted)-n]
	wider, _ := slices.BinarySearch(sorted, math.Nextafter(least, math.Inf(1)))
	kept, ties := make([]bool, len(widths)), wider-(len(sorted)-n)
	for node, width := range widths {
		if kept[node] = width > least; width == least && ties > 0 {
			kept[node], ties = true, ties-1
		}
	}
	return kept
}

// widths gives each node's largest share of a graph that the page can show.
func (b *treeBuilder) widths() []float64 {
	widths, totals := make([]float64, len(b.nodes)), make([]float64, len(b.nodes))
	for column := range b.columns {
		for _, wholeRun := range []bool{false, true} {
			clear(totals)
			for _, a := range b.amounts {
				if a.column == column && (wholeRun || !a.leftOut) {
					totals[a.node] += float64(a.value)
				}
			}
			for node := len(b.nodes) - 1; node > 0; node-- {
				totals[b.nodes[node].parent] += totals[node]
			}
			for node, total := range totals {
				widths[node] = max(widths[node], total/max(totals[0], 1))
			}
		}
	}
	return widths
}

func (b *treeBuilder) encode() tree {
	t := tree{Values: make([][]int64, b.columns)}
	for node, e := range b.nodes {
		t.Up, t.Frames = append(t.Up, int32(node)-e.parent), append(t.Frames, e.frame)
	}
	slices.SortFunc(b.amounts, func(x, y amount) int { return cmp.Compare(x.node, y.node) })
	for _, a := range b.amounts {
		triples := t.Values[a.column]
		if len(triples) == 0 || triples[len(triples)-3] != int64(a.node) {
			triples = append(triples, int64(a.node), 0, 0)
		}
		if a.leftOut {
			triples[len(triples)-1] += a.value
		} else {
			triples[len(triples)-2] += a.value
		}
		t.Values[a.column] = triples
	}
	return t
}
