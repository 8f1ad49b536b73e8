package sites

import (
	"slices"
	"strings"
)

// fitness ranks functions by how well they stand for a stack.
type fitness uint8

const (
	unfit fitness = iota
	nameless
	libraryPython
	sourceless
	secondHand // the user is unlikely to have its source
	withSource
)

func fitnessOf(f *Function) fitness {
	switch {
	case !f.IsUsers() && f.IsPython():
		return libraryPython
	case !f.IsUsers():
		return unfit
	// "<string>" is mostly code that a library made, and only sometimes python -c.
	// A wheel's machine code may name source files, but does not bring them.
	case f.File == "<string>", f.File != "" && strings.Contains(f.Library, packagesFolder):
		return secondHand
	case f.File != "":
		return withSource
	case f.HasName():
		return sourceless
	}
	return nameless
}

// isFitter puts the files of --mine first, if they are heeded.
func (f *Function) isFitter(other *Function, heedsMine bool) bool {
	if heedsMine && (f.isMine || other.isMine) {
		return !other.isMine
	}
	return f.fitness > other.fitness
}

// Index returns the frame that stands for the stack, or -1 if it is empty: the
// innermost of the fittest. A stack with no frame of the user's and none of
// Python's is shown at its outermost operator or innermost name.
func (s Stack) Index() int { return s.Choose(true) }

// Choose is Index. No figure may depend on --mine, so what decides one does not heed it.
func (s Stack) Choose(heedsMine bool) int {
	best, fittest := -1, &Function{}
	for i, frame := range s {
		if frame.isFitter(fittest, heedsMine) {
			best, fittest = i, frame.Function
		}
	}
	if best >= 0 {
		return best
	}
	for i, frame := range slices.Backward(s) {
		if frame.Operator != "" {
			return i
		}
	}
	return min(max(slices.IndexFunc(s, Frame.HasName), 0), len(s)-1)
}

// HasName is false for code without symbols, which a profile names "[libfoo.so]".
func (f *Function) HasName() bool { return !strings.HasPrefix(f.Name, "[") }

// Site returns the site of the frame that Index picks.
func (s Stack) Site() Site { return s.SiteAt(s.Index()) }

// SiteAt returns the site of a frame, or none for -1.
func (s Stack) SiteAt(i int) Site {
	switch {
	case i < 0:
		return Site{}
	case s[i].Operator != "" && !s[i].IsUsers():
		return Site{Function: s[i].Operator}
	}
	return s[i].Where()
}

// IsLike reports whether two functions are equally fit to be a site.
func (f *Function) IsLike(other *Function, heedsMine bool) bool {
	return f.IsUsers() && !f.isFitter(other, heedsMine) && !other.isFitter(f, heedsMine) && f.HasName()
}
