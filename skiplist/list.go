// Package skiplist gives each CUDA function one treatment: skipped, flagged or
// a role. A built-in list sets the defaults, and users' files override them.
// All forms of a function (_v2, _ptsz and so on) share its treatment, and a
// list is nothing but these treatments, so its printed form restores it exactly.
package skiplist

import (
	"cmp"
	_ "embed"
	"slices"

	"gpublame/wrappers"
)

//go:embed builtin.txt
var builtinText string

// List holds the treatment of every function in the tables. All methods but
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
	builtin, current Treatment
	// twins are the driver functions that do a runtime function's work, or the
	// runtime functions that use a driver function, the usual one first.
	twins []*function
}

type symbol struct {
	name     string
	function *function
}

func (f *function) changed() bool { return f.current != f.builtin }

// Builtin returns a new list with the default treatments of the driver and the runtime.
func Builtin() *List { return For(wrappers.Tables()) }

// For returns a new list with the default treatments of the functions of
// wrappers.Select's tables.
func For(tables []wrappers.Table) *List {
	l := flagAll(tables)
	rules, err := parseRules("builtin.txt", builtinText)
	if err == nil {
		err = l.linkTwins(twinsText)
	}
	if err != nil {
		panic("the built-in skip list is damaged: " + err.Error())
	}
	l.apply(rules)
	for _, f := range l.functions {
		f.builtin = f.current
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

// Treatment returns what the list says of any form of a function. One
// that the tables do not know is Skipped.
func (l *List) Treatment(symbol string) Treatment {
	if f := l.find(symbol); f != nil {
		return f.current
	}
	return Skipped
}

// IsRuntimeFunction reports whether name is a form of a function of the CUDA runtime.
func (l *List) IsRuntimeFunction(name string) bool {
	f := l.find(name)
	return f != nil && f.isRuntime
}
