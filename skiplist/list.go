// Package skiplist gives each CUDA function one role: skipped, flagged or
// one that blame depends on. A built-in list sets the defaults, and users' files override them.
// All forms of a function (_v2, _ptsz and so on) share its role, and a
// list is nothing but these roles, so its printed form restores it exactly.
package skiplist

import (
	"cmp"
	_ "embed"
	"slices"

	"gpublame/internal/platform/listfile"
	"gpublame/wrappers"
)

//go:embed builtin.txt
var builtinText string

//go:embed light.txt
var lightText string

// List holds the role of every function in the tables. All methods but
// Override may be called concurrently.
type List struct {
	tables    []wrappers.Table
	functions map[string]*function // by plain name
	symbols   []symbol             // sorted, so that a glob scans only its prefix
}

type function struct {
	name             string
	isRuntime        bool
	inLibrary        bool // so it only names the calls that it makes, and takes no role
	builtin, current Role
	// inLightList means that light.txt names it, and alwaysWrapped that a user's !NAME has undone that.
	inLightList, alwaysWrapped bool
	// equivalents are the driver functions that do a runtime function's work, or the
	// runtime functions that use a driver function, the usual one first.
	equivalents []*function
}

type symbol struct {
	name     string
	function *function
}

func (f *function) changed() bool { return f.current != f.builtin }

// Builtin returns a new list with the default roles of the driver and the runtime.
func Builtin() *List { return For(wrappers.Tables()) }

// For returns a new list with the default roles of the functions of
// wrappers.Select's tables.
func For(tables []wrappers.Table) *List {
	l := flagAll(tables)
	rules, err := parseRules("builtin.txt", builtinText)
	if err == nil {
		err = l.linkEquivalents(equivalentsText)
	}
	if err != nil {
		panic("the built-in skip list is damaged: " + err.Error())
	}
	l.apply(rules)
	for _, f := range l.functions {
		f.builtin = f.current
	}
	for _, pattern := range listfile.Entries(lightText) {
		for _, f := range l.matches(pattern) {
			f.inLightList = !f.inLibrary && f.builtin != Skipped
		}
	}
	return l
}

func flagAll(tables []wrappers.Table) *List {
	l := &List{tables: tables, functions: make(map[string]*function, wrappers.CountFunctions(tables))}
	for _, table := range tables {
		for _, declared := range table.Functions {
			name := plainName(declared.Name)
			f := l.functions[name]
			if f == nil {
				f = &function{name: name, isRuntime: table.Kind == wrappers.Runtime, inLibrary: table.Kind >= wrappers.Library, builtin: Flagged, current: Flagged}
				l.functions[name] = f
			}
			l.symbols = append(l.symbols, symbol{declared.Name, f})
		}
	}
	slices.SortFunc(l.symbols, func(a, b symbol) int { return cmp.Compare(a.name, b.name) })
	l.symbols = slices.Compact(l.symbols)
	return l
}

// plainName returns the name that a list knows a symbol by.
func plainName(symbol string) string {
	name := wrappers.BaseName(symbol)
	if name == "__cudaLaunchKernel" { // what <<<…>>> compiles to
		return "cudaLaunchKernel"
	}
	return name
}

// Tables returns the tables that the list was made for.
func (l *List) Tables() []wrappers.Table { return l.tables }

func (l *List) find(symbol string) *function { return l.functions[plainName(symbol)] }

// Role returns what the list says of any form of a function. One
// that the tables do not know is Skipped.
func (l *List) Role(symbol string) Role {
	if f := l.find(symbol); f != nil {
		return f.current
	}
	return Skipped
}

// SkippedByLight reports whether --light leaves a function unwrapped although its role is not Skipped.
func (l *List) SkippedByLight(symbol string) bool {
	f := l.find(symbol)
	return f != nil && f.skippedByLight()
}

// A function keeps a role that the user gave it.
func (f *function) skippedByLight() bool {
	return f.inLightList && !f.alwaysWrapped && f.raised() == f.builtin
}

// IsRuntimeFunction reports whether name is a form of a function of the CUDA runtime.
func (l *List) IsRuntimeFunction(name string) bool {
	f := l.find(name)
	return f != nil && f.isRuntime
}
