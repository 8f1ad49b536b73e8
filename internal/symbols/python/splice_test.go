package python

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gpublame/internal/symbols/stacks"
)

// nativeFrames makes frames from words, innermost first. Those that start with
// "ext" or "libc" are in such a file, and the rest in the interpreter.
func nativeFrames(words []string) (native []Native) {
	interpreter, extension, libc := &stacks.File{Path: "/usr/bin/python3.12"}, &stacks.File{Path: "/ext.so"}, &stacks.File{Path: "/lib/libc.so.6"}
	symbols := map[string]string{"eval": evalLoopSymbol, "cold": evalLoopSymbol + ".cold", "gc": "gc_collect_main.lto_priv.0", "?": ""}
	for _, word := range words {
		frame := Native{Frame: stacks.Frame{File: interpreter}, Symbol: word}
		if symbol, ok := symbols[word]; ok {
			frame.Symbol = symbol
		} else if strings.HasPrefix(word, "ext") {
			frame.File = extension
		} else if word == "libc" {
			frame.File = libc
		}
		native = append(native, frame)
	}
	return native
}

// stackOf makes a stack from function names. "|" ends one call of the eval loop.
func stackOf(store *Store, words []string, cut bool) *Stack {
	store.begin()
	for _, word := range words {
		if word == "|" {
			store.add(nil, 0, true)
		} else {
			store.add(&code{name: word, lines: map[int32]*line{}}, 0, false)
		}
	}
	return store.finish(cut)
}

func spliced(python, native []string, cut bool) (names []string) {
	for _, item := range stackOf(NewStore(), python, cut).Splice(nativeFrames(native)) {
		if item.Native >= 0 {
			names = append(names, native[item.Native])
		} else {
			names = append(names, item.Python.Function)
		}
	}
	return names
}

func TestSplice(t *testing.T) {
	for _, c := range []struct {
		name, python, native, want string
		cut                        bool
	}{
		{name: "one loop runs many frames", python: "c b a |", native: "ext ? eval PyEval_EvalCode libc libc _start", want: "ext c b a libc libc"},
		{name: "a callback", python: "c | b a |", native: "ext1 ? eval ? ext2 ? cold ? libc", want: "ext1 c ext2 b a libc"},
		{name: "tail calls", python: "b | a |", native: "ext1 _TAIL_CALL_CALL eval ext2 _TAIL_CALL_CALL eval libc", want: "ext1 b ext2 a libc"},
		{name: "a loop with no frame left", python: "| a |", native: "ext1 eval ext2 eval libc", want: "ext1 ext2 a libc"},
		{name: "a loop that has only begun", python: "b | a |", native: "? eval ext1 eval ext2 eval libc", want: "ext1 b ext2 a libc"},
		{name: "a greenlet has only its own frames", python: "b |", native: "ext1 eval ext2 eval libc", want: "ext1 b ext2 libc"},
		{name: "a frame that no loop runs", python: "c | b | a |", native: "ext eval ? eval libc libc _start", want: "ext c b a libc libc"},
		{name: "a truncated native stack", python: "c | b | a |", native: "ext1 eval ext2", want: "ext1 c ext2 b a"},
		{name: "no native stack", python: "b | a |", want: "b a"},
		{name: "a cut Python stack", python: "c | b", cut: true, native: "eval ext1 eval ext2 eval", want: "c ext1 b " + FrameCut + " ext2"},
		{name: "the collector", python: "a |", native: "ext ? gc _PyGC_Collect ? eval libc", want: "ext " + FrameGC + " a libc"},
		{name: "a finaliser", python: "del | a |", native: "eval ? gc ? eval libc", want: "del " + FrameGC + " a libc"},
	} {
		if got := strings.Join(spliced(strings.Fields(c.python), strings.Fields(c.native), c.cut), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSpliceKeepsEveryPythonAndForeignFrameInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pythonNames, foreignNames := []string{"a", "b", "c"}, []string{"ext1", "ext2", "libc"}
		python := append(rapid.SliceOf(rapid.SampledFrom(append(pythonNames, "|"))).Draw(t, "python"), "a")
		native := rapid.SliceOf(rapid.SampledFrom(append(foreignNames, "eval", "gc", "?"))).Draw(t, "native")
		got := spliced(python, native, rapid.Bool().Draw(t, "cut"))
		only := func(names, among []string) []string {
			return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(among, name) })
		}
		if !slices.Equal(only(got, pythonNames), only(python, pythonNames)) || !slices.Equal(only(got, foreignNames), only(native, foreignNames)) {
			t.Fatalf("got %q", got)
		}
	})
}

func BenchmarkSplice(b *testing.B) {
	stack := stackOf(NewStore(), strings.Fields(strings.Repeat("c b a | ", 10)), false)
	native := nativeFrames(strings.Fields(strings.Repeat("ext ", 20) + strings.Repeat("? eval ? PyObject_Call ", 10) + "libc libc _start"))
	for b.Loop() {
		stack.Splice(native)
	}
}
