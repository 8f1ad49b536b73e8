package wrappers

import (
	"embed"
	"strings"
	"sync"
)

//go:generate go run ./generate tables ../docs/reference/functions.md

//go:embed tables
var builtinFiles embed.FS

// LibraryNames lists the built-in tables that are used only on request.
func LibraryNames() []string {
	return []string{"cublas", "cublaslt", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl", "nvblas", "nvjpeg", "nvml", "nvrtc", "nvtx"}
}

// Tables returns the tables that are always used: the driver's, then that of
// each major version of the runtime. The caller owns the result.
func Tables() []Table { return builtins("driver", "runtime12", "runtime13") }

// builtins reads tables in parallel, since the program waits for them to start.
func builtins(names ...string) []Table {
	tables := make([]Table, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { tables[i] = builtin(name) })
	}
	group.Wait()
	return tables
}

func builtin(name string) Table {
	text, err := builtinFiles.ReadFile("tables/" + name + ".tsv")
	p := tableParser{err: err}
	p.read(func(yield func(int, string) bool) {
		for line := range strings.Lines(string(text)) {
			if line[0] != '#' && !yield(0, line[:len(line)-1]) {
				return
			}
		}
	})
	if p.err != nil {
		panic("a built-in table is damaged; run go generate: " + p.err.Error())
	}
	return p.table
}

// CountFunctions returns how many functions the tables have.
func CountFunctions(tables []Table) (count int) {
	for i := range tables {
		count += len(tables[i].Functions)
	}
	return count
}

// Numbered lists the functions of the tables in the order that the library
// numbers them, from 1.
func Numbered(tables []Table) []Function {
	var functions []Function
	for _, table := range tables {
		functions = append(functions, table.Functions...)
	}
	return functions
}
