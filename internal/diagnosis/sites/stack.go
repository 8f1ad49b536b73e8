package sites

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"gpublame/attribution/event"
)

// Function is what is known of a function. A Finder makes one value for each.
type Function struct {
	Name, File             string
	Known                  string // the entry of knowledge/frameworks.txt that it is part of, if any
	Framework              string // the same, if advice can name it
	Library                string // the path of its module, if it is machine code
	Operator               string // the framework's operator that it implements: "aten::nonzero"
	Kind                   event.FrameKind
	IsInstalled            bool // it is in a package of site-packages
	comprehension, isEntry bool
	isMine                 bool // in a file that --mine names
	owner                  owner
	fitness                fitness
	number                 int // among those of its Finder
}

// IsUsers reports whether the function is outside frameworks and standard libraries.
func (f *Function) IsUsers() bool { return f.owner == user }

// IsFrameworks reports whether the function is of a framework that advice can name.
func (f *Function) IsFrameworks() bool { return f.Framework != "" }

// IsPython reports whether the function is interpreted.
func (f *Function) IsPython() bool { return f.Kind == event.PythonFrame }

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

// Finder reads the stacks of a catalog, which may grow meanwhile.
type Finder struct {
	mine      patterns
	libraries libraryIndex
	functions map[functionName]*Function

	catalog *event.Catalog
	frames  []Stack // by LocationID
	plain   []Frame // the same for a location that is one frame, and neither a stub nor a comprehension
}

type functionName struct{ name, file, library string }

// NewFinder takes the globs, if any, that narrow down which files are the user's.
func NewFinder(catalog *event.Catalog, mine []string) *Finder {
	return &Finder{
		catalog: catalog, mine: compilePatterns(mine),
		functions: map[functionName]*Function{}, libraries: libraryIndex{map[string]int{}, map[string]int{}},
	}
}

// Use turns to another catalog, and keeps what makes a similar one quick to read.
func (f *Finder) Use(catalog *event.Catalog) {
	clear(f.frames)
	clear(f.plain)
	f.catalog = catalog
}

// Unmatched returns a sentence for each glob in which no stack so far had a frame.
func (f *Finder) Unmatched() (notices []string) {
	for _, glob := range f.mine {
		if !glob.matched {
			notices = append(notices, fmt.Sprintf("--mine %q matches no file outside the frameworks and standard libraries, so it changed nothing.", glob.text))
		}
	}
	return notices
}

// Append adds the frames above a stack's CUDA call, and returns that call, if there is one.
func (f *Finder) Append(stack Stack, id event.StackID) (_ Stack, call string) {
	call, host := f.catalog.Split(id)
	return f.AppendFrames(stack, host), call
}

// AppendFrames adds the frames of locations to a stack, less the stubs that nvcc
// generates for a launch. A Python comprehension is a line of the function around it.
func (f *Finder) AppendFrames(stack Stack, locations []event.LocationID) Stack {
	stub := "" // the name of the frame before, if that was a stub
	afterPlain := false
	for _, location := range locations {
		isPlain := int(location) < len(f.plain) && f.plain[location].Function != nil
		if isPlain && afterPlain {
			stack = append(stack, f.plain[location])
			continue
		}
		before := len(stack)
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
		afterPlain = isPlain && len(stack) > before
	}
	return stack
}

func (f *Finder) framesOf(id event.LocationID) Stack {
	if int(id) >= len(f.frames) {
		f.frames = append(f.frames, make([]Stack, len(f.catalog.Locations)+1-len(f.frames))...)
		f.plain = append(f.plain, make([]Frame, len(f.frames)-len(f.plain))...)
	}
	if f.frames[id] == nil {
		location := &f.catalog.Locations[id-1]
		library := event.Entry(f.catalog.Modules, location.Module).Path
		for _, line := range location.Lines {
			name := functionName{cmp.Or(line.Function, line.SystemName, "?"), line.File, library}
			f.frames[id] = append(f.frames[id], Frame{f.function(name, location.Kind()), line.Line})
		}
		if frames := f.frames[id]; len(frames) == 1 && frames[0].owner != launchStub && !frames[0].comprehension {
			f.plain[id] = frames[0]
		}
	}
	return f.frames[id]
}

func (f *Finder) function(name functionName, kind event.FrameKind) *Function {
	if known := f.functions[name]; known != nil {
		return known
	}
	function := &Function{Name: withShortLambdas(name.name), File: name.file, Library: name.library, Kind: kind, number: len(f.functions)}
	if library := f.libraries.of(function); library != nil {
		function.Known = library.name
		if library.isFramework {
			function.Framework = library.name
		}
		function.isEntry = library.entry.Matches(function.Name)
	}
	function.Operator, function.owner = operatorOf(function.Name), ownerOf(function)
	function.IsInstalled = packageOf(cmp.Or(function.Library, function.File)) != ""
	function.comprehension = function.IsPython() && comprehension.MatchString(function.Name)
	function.isMine = function.IsUsers() && f.mine.match(cmp.Or(function.File, function.Library))
	function.fitness = fitnessOf(function)
	f.functions[name] = function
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
