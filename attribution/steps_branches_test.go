package attribution_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/platform/sourcefile"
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
	source []string
	indent string
}

func (w *bodyWriter) write(text string) { w.source = append(w.source, w.indent+text) }

func (w *bodyWriter) under(head string, body func() statement) statement {
	w.write(head)
	w.indent += "  "
	defer func() { w.indent = w.indent[2:] }()
	return body()
}

func (w *bodyWriter) call(syncs bool) statement {
	w.write("call()")
	line := fmt.Sprint("main:", len(w.source))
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
	taken := w.under("if test:", func() statement {
		first := w.call(false)
		if maySync && w.random.IntN(3) == 0 {
			return block(first, w.call(true))
		}
		return first
	})
	arms := map[bool]statement{true: taken, false: block()}
	if w.random.IntN(3) == 0 {
		arms[false] = w.under("else:", func() statement { return w.call(false) })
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
			turns := 2 + w.random.IntN(10)
			body := w.under("for layer in layers:", func() statement { return block(w.some(2, depth+1), w.call(false), w.some(2, depth+1)) })
			all = append(all, func(p looper, _ int) {
				for turn := range turns {
					body(p, turn)
				}
			})
		}
	}
	return block(all...)
}

// rareSync is as when a result is written in every tenth step.
func (w *bodyWriter) rareSync() statement {
	sync := w.under("if test:", func() statement { return w.call(true) })
	return func(p looper, turn int) {
		if turn%10 == 9 {
			sync(p, turn)
		}
	}
}

func (w *bodyWriter) places(t *testing.T) (all []event.Place) {
	path := filepath.Join(t.TempDir(), "app.py")
	if err := os.WriteFile(path, []byte(strings.Join(w.source, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	file := sourcefile.Files{}.Read(path, time.Now().Add(time.Hour))
	for line := range int64(len(w.source) + 1) {
		if place, ok := file.PlaceOf(line); ok {
			all = append(all, event.Place{File: "app.c", Line: line, Loop: place.Loop, Branch: place.Branch})
		}
	}
	return all
}

// A branch cannot always be told from a loop, so a few bodies are read wrongly. docs/reference/steps.md gives the shares.
func TestTheStepsOfRandomBodiesAreCounted(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	const bodies, steps = 400, 60
	for _, test := range []struct {
		hasSource, syncsRarely bool
		mostWrong              int
	}{{false, false, 7}, {true, false, 6}, {false, true, 134}, {true, true, 56}} {
		var wrong []string
		for seed := range uint64(bodies) {
			w, p := &bodyWriter{random: rand.New(rand.NewPCG(seed, 2))}, newLooper(t)
			body := w.under("for step in steps:", func() statement {
				top := block(w.some(3, 0), w.call(false), w.some(2, 0))
				if test.syncsRarely {
					return block(top, w.rareSync(), w.some(3, 0))
				}
				return block(top, w.call(true), w.some(3, 0))
			})
			if test.hasSource {
				p.places = w.places(t)
			}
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
		if len(wrong) > test.mostWrong {
			t.Errorf("%+v: %d of %d bodies do not have %d steps, with the end left out: %q", test, len(wrong), bodies, steps, wrong)
		}
	}
}
