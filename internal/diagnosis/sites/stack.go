package sites

import (
	"cmp"
	"path"
	"regexp"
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
	fitness       fitness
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
	byName    map[functionName]*Function // outlasts a profile
	frames    map[*profile.Location]Stack
	byID      []located // in front of frames, which is several times slower
	foundMine bool
}

type located struct {
	location *profile.Location
	frames   Stack
}

// A profile numbers its locations from 1, unless another tool has had it.
const mostIDs = 1 << 20

type functionIn struct {
	function *profile.Function
	mapping  *profile.Mapping
}

type functionName struct{ name, file, library string }

// NewFinder takes the globs, if any, that narrow down which files are the user's.
func NewFinder(mine []string) *Finder {
	return &Finder{
		mine: compilePatterns(mine), functions: map[functionIn]*Function{}, byName: map[functionName]*Function{},
		frames: map[*profile.Location]Stack{},
	}
}

// ForgetProfile lets go of the profile, and keeps what makes a similar one quick to read.
func (f *Finder) ForgetProfile() {
	clear(f.functions)
	clear(f.frames)
	clear(f.byID)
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
			if stub != "" && frame.owner != library && isKernelOf(stub, frame.Name) {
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
	id := location.ID
	if id < uint64(len(f.byID)) && f.byID[id].location == location {
		return f.byID[id].frames
	}
	frames, known := f.frames[location]
	if !known {
		for _, line := range location.Line {
			frames = append(frames, Frame{f.function(functionIn{line.Function, location.Mapping}), line.Line})
		}
		f.frames[location] = frames
	}
	if id < mostIDs {
		f.byID = append(f.byID, make([]located, max(0, int(id)+1-len(f.byID)))...)
		f.byID[id] = located{location, frames}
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
	name := functionName{in.function.Name, function.File, function.Library}
	if known := f.byName[name]; known != nil {
		f.functions[in] = known
		return known
	}
	origin := cmp.Or(function.File, function.Library)
	function.Name = withShortLambdas(withoutOrigin(in.function.Name, origin))
	function.Operator, function.owner = operatorOf(function.Name), ownerOf(function)
	function.comprehension = function.IsPython() && comprehension.MatchString(function.Name)
	if function.owner == library {
		function.Framework = frameworkOf(function.Name, origin)
	}
	if function.owner == user && f.mine.match(origin) {
		function.owner, f.foundMine = chosen, true
	}
	function.fitness = fitnessOf(function)
	f.functions[in], f.byName[name] = function, function
	return function
}

var comprehension = regexp.MustCompile(`<((list|set|dict)comp|genexpr)>$`)

// As gcc and clang name it. Its number changes when another lambda is added above it.
var lambdaCall = regexp.MustCompile(`(\{lambda(#\d+)?\}|\$_\d+)::operator\(\)(<.*>$)?`)

// withShortLambdas turns main::{lambda#2}::operator() into main::lambda.
func withShortLambdas(name string) string {
	if !strings.Contains(name, "::operator()") {
		return name
	}
	return lambdaCall.ReplaceAllString(name, "lambda")
}

// withoutOrigin drops the file that a profile adds to tell namesakes apart.
func withoutOrigin(name, origin string) string {
	if i := strings.LastIndex(name, " ("); i > 0 && strings.HasSuffix(name, ")") &&
		strings.HasSuffix(path.Clean(origin), name[i+len(" ("):len(name)-1]) {
		return name[:i]
	}
	return name
}
