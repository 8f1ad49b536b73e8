// Package doctor finds out what works on this machine by trying it: it builds the
// library, starts the driver, and records programs whose profiles are known, with
// the same command that users call.
package doctor

import (
	"fmt"
	"path/filepath"

	"gpublame/internal/platform/cbuild"
	"gpublame/internal/present/screen"
	"gpublame/wrappers"
)

// State is the outcome of a check, from the best to the worst.
type State int

// The states.
const (
	Works   State = iota
	Skipped       // it does not apply, or another check stands in its way
	NoGPU         // nothing is broken, but there is no GPU to try
	Failed
)

// Check is one line of the diagnosis.
type Check struct {
	Name   string
	State  State
	Found  string
	Remedy string // unless it works
}

// Options say what to examine.
type Options struct {
	Gpublame string // the executable to record with
	Python   string // "" for python3, if there is one
}

func works(format string, arguments ...any) Check {
	return Check{State: Works, Found: fmt.Sprintf(format, arguments...)}
}

func skipped(why string) Check { return Check{State: Skipped, Found: why} }

func failed(found, remedy string) Check { return Check{State: Failed, Found: found, Remedy: remedy} }

// Examine passes each check to report as soon as it is made, and returns the worst state.
func Examine(options Options, report func(Check)) State {
	worst := Works
	add := func(name string, check Check) {
		check.Name, worst = name, max(worst, check.State)
		report(check)
	}
	e := examination{Options: options}
	compiler := e.checkCompiler()
	add("compiler", compiler)
	for _, step := range []struct {
		name  string
		check func() Check
	}{
		{"driver", e.checkDriver},
		{"scene", e.checkScene},
		{"CUPTI", e.checkCUPTI},
		{"sampling", e.checkRunning},
		{"blocked", e.checkBlocked},
		{"Python", e.checkPython},
	} {
		if compiler.State == Works {
			add(step.name, step.check())
		} else {
			add(step.name, skipped("needs the compiler"))
		}
	}
	return worst
}

// examination is what earlier checks leave for later ones.
type examination struct {
	Options
	programs  programs
	simulated bool
	scene     *recorded // nil if it could not be recorded
}

func (e *examination) checkCompiler() Check {
	library, err := wrappers.BuildLibrary(wrappers.Tables())
	if err == nil {
		e.programs, err = buildPrograms()
	}
	if err != nil && cbuild.UsesPrebuilt() {
		return failed(err.Error(), "gpublame needs no compiler, but a folder of your own that is not mounted noexec. GPUBLAME_CACHE names one.")
	}
	if err != nil {
		return failed(err.Error(), "gpublame needs a C compiler with glibc's headers (apt install gcc libc6-dev, or dnf install gcc), "+
			"and a folder of your own that is not mounted noexec. CC names the one, and XDG_CACHE_HOME the other.")
	}
	if cbuild.UsesPrebuilt() {
		return works("not needed: the library is prebuilt, and unpacked in %s", filepath.Dir(filepath.Dir(library)))
	}
	return works("the library is built, in %s", filepath.Dir(filepath.Dir(library)))
}

// Lines lays a check out.
func (c Check) Lines(on screen.Screen) []string {
	const indent, mostRows = "                ", 12
	look := [...]struct {
		word  string
		style screen.Style
	}{Works: {"ok", screen.Green}, Skipped: {"skip", screen.Cyan}, NoGPU: {"none", screen.Yellow}, Failed: {"FAIL", screen.Red}}[c.State]
	lines := screen.Wrap(fmt.Sprintf("%-6s%-10s%s", look.word, c.Name, oneLine(c.Found)), on.Width, indent, mostRows)
	if c.Remedy != "" {
		lines = append(lines, screen.Wrap(indent+"Remedy: "+c.Remedy, on.Width, indent, mostRows)...)
	}
	return on.Paint(lines, look.word, look.style)
}
