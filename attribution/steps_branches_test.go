package attribution_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// statement runs in some turn of the loop around it.
type statement func(p looper, turn int)

func block(all ...statement) statement {
	return func(p looper, turn int) {
		for _, next := range all {
			next(p, turn)
		}
	}
}

// bodyWriter writes random lines of one function, from the top down.
type bodyWriter struct {
	random *rand.Rand
	lines  int
}

func (w *bodyWriter) call(syncs bool) statement {
	w.lines++
	line := fmt.Sprint("main:", w.lines)
	if syncs {
		return func(p looper, _ int) { p.await(line) }
	}
	return func(p looper, _ int) { p.kernel(line, 300) }
}

func (w *bodyWriter) branch(maySync bool) statement {
	data := rand.New(rand.NewPCG(w.random.Uint64(), 1))
	holds := []func(int) bool{
		func(i int) bool { return i > 0 }, func(i int) bool { return i == 0 }, func(i int) bool { return i < 30 },
		func(i int) bool { return i%10 == 0 }, func(i int) bool { return i%10 == 9 }, func(int) bool { return data.IntN(2) == 0 },
	}[w.random.IntN(6)]
	arms := map[bool]statement{true: w.call(false), false: block()}
	if maySync && w.random.IntN(3) == 0 {
		arms[true] = block(arms[true], w.call(true))
	}
	if w.random.IntN(3) == 0 {
		arms[false] = w.call(false)
	}
	return func(p looper, turn int) { arms[holds(turn)](p, turn) }
}

// some returns fewer than so many launches, branches and inner loops.
func (w *bodyWriter) some(bound, depth int) statement {
	var all []statement
	for range w.random.IntN(bound) {
		switch kind := w.random.IntN(3); {
		case kind == 0 || depth > 1:
			all = append(all, w.call(false))
		case kind == 1:
			all = append(all, w.branch(depth == 0))
		default:
			turns, body := 2+w.random.IntN(10), block(w.some(2, depth+1), w.call(false), w.some(2, depth+1))
			all = append(all, func(p looper, _ int) {
				for turn := range turns {
					body(p, turn)
				}
			})
		}
	}
	return block(all...)
}

// Calls alone cannot always tell a branch from a loop, so a few bodies are read wrongly. docs/reference/steps.md gives the share.
func TestTheStepsOfRandomBodiesAreCounted(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	const bodies, mostWrong, steps = 400, 7, 60
	var wrong []string
	for seed := range uint64(bodies) {
		w, p := &bodyWriter{random: rand.New(rand.NewPCG(seed, 2)), lines: 1}, newLooper(t)
		body := block(w.some(3, 0), w.call(false), w.some(2, 0), w.call(true), w.some(3, 0))
		p.upload("main:1", 10)
		for turn := range steps {
			body(p, turn)
		}
		p.compute("main:900", 300_000)
		p.await("main:901")
		found := p.blameWithLoops().Loops
		if len(found) != 1 || found[0].Steps < steps-1 || found[0].Steps > steps+1 || found[0].Times.Quantile(1) > 300*ms {
			wrong = append(wrong, fmt.Sprintf("seed %d: %s", seed, describeLoops(found)))
		}
	}
	if len(wrong) > mostWrong {
		t.Errorf("%d of %d bodies do not have %d steps, with the end left out: %q", len(wrong), bodies, steps, wrong)
	}
}
