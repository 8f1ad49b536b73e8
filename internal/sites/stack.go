package sites

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// Function is what is known of a function. A Finder makes one value for each.
type Function struct {
	Name, File    string
	Framework     string // torch, jax, cupy or thrust, if it is part of one
	Library       string // the path of its module, if it is machine code
	Operator      string // the framework's operator that it implements: "aten::nonzero"
	comprehension bool
	owner         owner
}

// IsUsers reports whether the function is outside frameworks and standard libraries.
func (f *Function) IsUsers() bool { return f.owner == user || f.owner == chosen }

// IsPython reports whether the function is interpreted.
func (f *Function) IsPython() bool { return f.Library == "" && f.File != "" }

// Frame is a line of a function.
type Frame struct {
	*Function
	Line int64
}

// Where returns the frame's site.
func (f Frame) Where() Site {
	if f.File == "" {
		return Site{Function: f.Name, Module: f.Library}
	}
	return Site{Function: f.Name, File: f.File, Line: f.Line}
}

// Stack is a thread's frames, innermost first.
type Stack []Frame

// Finder reads the stacks of one profile.
type Finder struct {
	mine      patterns
	functions map[functionIn]*Function
	frames    map[*profile.Location]Stack
	foundMine bool
}

type functionIn struct {
	function *profile.Function
	mapping  *profile.Mapping
}

// NewFinder takes the globs, if any, that narrow down which files are the user's.
func NewFinder(mine []string) *Finder {
	return &Finder{mine: compilePatterns(mine), functions: map[functionIn]*Function{}, frames: map[*profile.Location]Stack{}}
}

// MineMatchedNothing reports whether there are globs, and no stack so far had a frame in them.
func (f *Finder) MineMatchedNothing() bool { return len(f.mine) > 0 && !f.foundMine }

// Append adds the frames of locations to a stack, less the stubs that nvcc
// generates for a launch. A Python comprehension is a line of the function around it.
func (f *Finder) Append(stack Stack, locations []*profile.Location) Stack {
	stub := "" // the name of the frame before, if that was a stub
	for _, location := range locations {
		for _, frame := range f.framesOf(location) {
			if frame.owner == launchStub {
				stub = frame.Name
				continue
			}
			if frame.owner != library && isKernelOf(stub, frame.Name) {
				stub = ""
				continue
			}
			if last := len(stack) - 1; last >= 0 && stack[last].comprehension && stack[last].File == frame.File {
				stack[last].Function = frame.Function
				continue
			}
			stack, stub = append(stack, frame), ""
		}
	}
	return stack
}

func (f *Finder) framesOf(location *profile.Location) Stack {
	frames, known := f.frames[location]
	if !known {
		for _, line := range location.Line {
			frames = append(frames, Frame{f.function(functionIn{line.Function, location.Mapping}), line.Line})
		}
		f.frames[location] = frames
	}
	return frames
}

func (f *Finder) function(in functionIn) *Function {
	if known := f.functions[in]; known != nil {
		return known
	}
	function := &Function{File: in.function.Filename}
	if in.mapping != nil {
		function.Library = in.mapping.File
	}
	origin := cmp.Or(function.File, function.Library)
	function.Name = withoutOrigin(in.function.Name, origin)
	function.Operator, function.owner = operatorOf(function.Name), ownerOf(function)
	function.comprehension = function.IsPython() && comprehension.MatchString(function.Name)
	if function.owner == library {
		function.Framework = frameworkOf(function.Name, origin)
	}
	if function.owner == user && f.mine.match(origin) {
		function.owner, f.foundMine = chosen, true
	}
	f.functions[in] = function
	return function
}

var comprehension = regexp.MustCompile(`<((list|set|dict)comp|genexpr)>$`)

// withoutOrigin drops the file that a profile adds to tell namesakes apart.
func withoutOrigin(name, origin string) string {
	if i := strings.LastIndex(name, " ("); i > 0 && strings.HasSuffix(name, ")") &&
		strings.HasSuffix(path.Clean(origin), name[i+len(" ("):len(name)-1]) {
		return name[:i]
	}
	return name
}

// Index returns the frame that stands for the stack, or -1 if it is empty. That is
// the user's innermost, and one with a source file if there is any. A stack with
// no frame of the user's is shown at its outermost operator or innermost name.
func (s Stack) Index() int {
	for _, stands := range []func(Frame) bool{
		func(f Frame) bool { return f.owner == chosen },
		// "<string>" is mostly code that a library made, and only sometimes python -c.
		func(f Frame) bool { return f.IsUsers() && f.File != "" && f.File != "<string>" },
		func(f Frame) bool { return f.IsUsers() && f.File != "" },
		func(f Frame) bool { return f.IsUsers() && f.HasName() },
		func(f Frame) bool { return f.IsUsers() },
		func(f Frame) bool { return f.IsPython() },
	} {
		if i := slices.IndexFunc(s, stands); i >= 0 {
			return i
		}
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
func (s Stack) Site() Site {
	i := s.Index()
	switch {
	case i < 0:
		return Site{}
	case s[i].Operator != "" && !s[i].IsUsers():
		return Site{Function: s[i].Operator}
	}
	return s[i].Where()
}

// IsLike reports whether two functions are equally fit to be a site.
func (f *Function) IsLike(other *Function) bool {
	return f.IsUsers() && f.owner == other.owner && (f.File == "") == (other.File == "") && f.HasName()
}
