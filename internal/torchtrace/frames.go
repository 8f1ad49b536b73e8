package torchtrace

import (
	"bytes"
	"path"
	"regexp"
	"strconv"
	"strings"

	"gpublame/attribution/event"
)

// The modules of frames that have no source file. knowledge/frameworks.txt knows all but the user's.
const (
	operatorModule   = "libtorch.so"
	builtInModule    = "python"
	annotationModule = "record_function"
)

// Ranges that differ only in their numbers get one name beyond so many, since each multiplies the stacks below it.
const mostOfAFamily = 32

// frameID is an index into frames.all.
type frameID uint32

// frame is what the name of a span stands for.
type frame struct {
	line     event.Line
	module   string
	caller   *frame           // the user's line that it stands for, if it does
	location event.LocationID // once it is in the catalog
	kind     category
	op       event.Op

	isOnlyRange, isStep, isOptimizer, isBackward, isAsleep, awaitsPeer bool
}

// frames interns the names of spans.
type frames struct {
	all      []frame
	byName   [callCategory + 1]map[string]frameID
	families map[string]int
}

func newFrames() frames {
	f := frames{families: map[string]int{}}
	for kind := range f.byName {
		f.byName[kind] = map[string]frameID{}
	}
	return f
}

func (f *frames) named(kind category, name []byte) frameID {
	if kind == pythonCategory && bytes.HasPrefix(name, []byte("<built-in")) {
		name, _, _ = bytes.Cut(name, []byte(" object at 0x"))
	}
	id, known := f.byName[kind][string(name)]
	if known {
		return id
	}
	if family := f.foldedName(kind, string(name)); family != string(name) {
		return f.named(kind, []byte(family))
	}
	id, f.all = frameID(len(f.all)), append(f.all, describe(kind, event.Printable(string(name))))
	f.byName[kind][string(name)] = id
	return id
}

func (f *frames) foldedName(kind category, name string) string {
	if vocabulary().is("step", name) {
		return "ProfilerStep#"
	}
	if class, isModule := strings.CutPrefix(name, "nn.Module: "); isModule && kind == pythonCategory {
		return "nn.Module: " + instanceNumber.ReplaceAllString(class, "")
	}
	if kind != annotationCategory {
		return name
	}
	family := event.RangeFamily(name)
	if f.families[family]++; f.families[family] > mostOfAFamily {
		return family
	}
	return name
}

// remark returns a frame that stands for no code.
func (f *frames) remark(text string) frameID { return f.named(unused, []byte("["+text+"]")) }

const groupPrefix = "process group "

// group returns the range that a collective of a process group is put in.
func (f *frames) group(name string) frameID { return f.named(unused, []byte(groupPrefix+name)) }

var (
	instanceNumber = regexp.MustCompile(`_\d+$`)
	pythonName     = regexp.MustCompile(`^(.+)\((-?\d+)\): (.+)$`)
	builtInName    = regexp.MustCompile(`^<built-in (?:function|method) (\w*)(?: of (\S+))?`)
	callSuffix     = regexp.MustCompile(`(_pt[sd][sz]|_v\d+)+$`)
)

func describe(kind category, name string) frame {
	w := vocabulary()
	f := frame{kind: kind, line: event.Line{Function: name}, isStep: w.is("step", name), isOptimizer: w.is("optimizer", name)}
	switch {
	case f.isStep, kind == unused && strings.HasPrefix(name, groupPrefix): // old versions count a step as an operator
		f.kind, f.isOnlyRange = annotationCategory, true
	case kind == callCategory:
		f.line.Function = callSuffix.ReplaceAllString(name, "")
		f.op = w.opOf(f.line.Function)
	case kind == pythonCategory:
		f.line, f.module = describePython(name)
		f.isAsleep, f.awaitsPeer = w.is("asleep", f.line.Function), w.is("awaits_peer", f.line.Function)
	case kind == annotationCategory && !w.is("own_annotation", name):
		f.module = annotationModule
	case kind != unused:
		f.module, f.isBackward = operatorModule, w.is("backward", name)
	}
	if line := w.names["users_line"].Capture(name); line != "" {
		f.caller = &frame{line: event.Line{Function: line}, module: annotationModule}
	}
	if f.line.Function == "" {
		f.line.Function = "?"
	}
	return f
}

func describePython(name string) (_ event.Line, module string) {
	if parts := pythonName.FindStringSubmatch(name); parts != nil {
		file := parts[1]
		line, _ := strconv.ParseInt(parts[2], 10, 32)
		top, _, _ := strings.Cut(file, "/")
		if folder := vocabulary().folders[top]; folder != "" {
			file = path.Join(folder, file)
		}
		return event.Line{Function: parts[3], File: file, Line: max(line, 0)}, ""
	}
	if parts := builtInName.FindStringSubmatch(name); parts != nil {
		function, class := parts[1], parts[2]
		// A function of a module that is written in C++ shows as a method of its helper type.
		if class != "" && class != "type" && class != "PyCapsule" && !strings.HasPrefix(class, "pybind11") {
			function = class + "." + function
		}
		return event.Line{Function: strings.TrimSpace("built-in " + function)}, builtInModule
	}
	if name == "Python GC" {
		return event.Line{Function: event.FrameGC}, ""
	}
	return event.Line{Function: name}, operatorModule
}
