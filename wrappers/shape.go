package wrappers

import (
	"fmt"
	"strings"
)

// beforeWork returns the statement that lets the library measure the work of a driver call, if the function
// can submit any. It passes the stream, and the shape: a hash of what the length of the work goes by.
func beforeWork(w wrapper, found operands) string {
	f := w.Function
	stream, condition, shape := found.stream, "call.may_measure", "0"
	mix := func(value string) { shape = fmt.Sprintf("gb_mix(%s, %s)", shape, value) }
	if config, ok := f.paramOfType("CUlaunchConfig*"); ok {
		layout, _ := w.table.Struct("CUlaunchConfig")
		stream, condition = fmt.Sprintf("gb_stream(%s, %s)", layout.read(config, "hStream"), found.stream), condition+" && "+config
		for _, field := range layout.Fields {
			if isSize(field.Name, field.Type) {
				mix(layout.read(config, field.Name))
			}
		}
	} else if !f.Takes("CUstream") && !strings.HasPrefix(f.Name, "cuMemcpy") && !strings.HasPrefix(f.Name, "cuMemset") {
		return ""
	}
	for _, param := range f.Params {
		if spelling := param.Type.Spelling; isSize(param.Name, param.Type) || spelling == "CUfunction" || spelling == "CUgraphExec" || spelling == "CUhostFn" {
			mix(word(variable(param)))
		}
	}
	return fmt.Sprintf("  if (%s) gb_before_work(&call, %s, %s, %d);\n", condition, stream, shape, bit(f.Takes("CUstream")))
}

func isSize(name string, of Type) bool {
	return of.Spelling == "size_t" && !containsAny(name, "Offset", "offset") || containsAny(name, "gridDim", "blockDim", "sharedMemBytes")
}
