package python

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gpublame/internal/symbols/stacks"
)

// role is what a native frame is to Python.
type role uint8

const (
	roleForeign role = iota // not the interpreter's
	roleInterpreter
	roleEvalLoop
	roleCollector
)

const evalLoopSymbol = "_PyEval_EvalFrameDefault"

var (
	// The names of files that hold nothing but Python.
	plainInterpreter = regexp.MustCompile(`^(lib)?python[0-9.]*[dmt]{0,2}(-dbg)?(\.so[0-9.]*)?$`)
	// The families of functions through which a program runs Python.
	entrances = []string{"_PyEval_", "PyEval_", "PyRun_", "_PyObject_", "PyObject_", "_PyFunction_"}
	// The collector's main function, in one version or another.
	collectorSymbols = []string{"collect", "gc_collect_main", "_PyGC_Collect"}
)

// modules remembers which files hold an interpreter, and where in them.
type modules struct {
	lock   sync.Mutex
	byFile map[*stacks.File]*module
}

// module is what is known of one file.
type module struct {
	file    *stacks.File
	isPlain bool
	machine func() *machineCode // nil if it exports no eval loop
}

func (m *modules) of(file *stacks.File) *module {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.byFile == nil {
		m.byFile = map[*stacks.File]*module{}
	}
	if m.byFile[file] == nil {
		m.byFile[file] = &module{
			file: file, isPlain: plainInterpreter.MatchString(filepath.Base(file.Path)),
			machine: sync.OnceValue(func() *machineCode { return readMachineCode(file.ELF) }),
		}
	}
	return m.byFile[file]
}

func (m *modules) roles(native []Native) []role {
	// Only likely files are read, since some libraries export 100,000 symbols.
	var interpreters []*module
	for i, frame := range native {
		if frame.File == nil {
			continue
		}
		isEntrance := slices.ContainsFunc(entrances, func(prefix string) bool { return strings.HasPrefix(frame.Symbol, prefix) })
		if !isEntrance && i > 0 && native[i-1].File == frame.File {
			continue
		}
		if at := m.of(frame.File); !slices.Contains(interpreters, at) && (at.isPlain || isEntrance && at.machine() != nil) {
			interpreters = append(interpreters, at)
		}
	}
	roles := make([]role, len(native))
	for i, frame := range native {
		for _, at := range interpreters {
			if at.file == frame.File {
				roles[i] = at.role(frame)
			}
		}
		// Whatever calls the loop from its own file is Python's, wherever it lies.
		if i > 0 && roles[i] == roleForeign && roles[i-1] == roleEvalLoop && native[i-1].File == frame.File {
			roles[i] = roleInterpreter
		}
	}
	return roles
}

func (m *module) role(frame Native) role {
	// A compiler's clones and parts of a function have suffixes after a dot.
	function, _, _ := strings.Cut(frame.Symbol, ".")
	machine := m.machine()
	switch {
	case function == evalLoopSymbol || machine != nil && machine.evalLoop.holds(frame.Address):
		return roleEvalLoop
	case machine != nil && machine.collector.holds(frame.Address):
		return roleCollector
	case !m.isPlain && !isPythonSymbol(function) && !machine.liesAmongPython(frame.Address):
		return roleForeign
	case slices.Contains(collectorSymbols, function):
		return roleCollector
	}
	return roleInterpreter
}

// isPythonSymbol goes by the prefixes that CPython keeps for itself. PyInit_ starts
// any extension.
func isPythonSymbol(symbol string) bool {
	return strings.HasPrefix(strings.TrimPrefix(symbol, "_"), "Py") && !strings.HasPrefix(symbol, "PyInit_")
}
