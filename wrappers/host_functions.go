package wrappers

import (
	"fmt"
	"strings"
)

// findHostFunction makes a call hand the driver a thunk in place of the program's host
// function, and hides the thunk from a call that reads it back; see host_functions.c.
func (o *operands) findHostFunction(table *Table, f Function) {
	for _, spelling := range []string{"CUhostFn", "CUstreamCallback"} {
		if function, ok := f.paramOfType(spelling); ok {
			o.before = fmt.Sprintf("  %s = gb_host_function(%[1]s);\n", function)
		}
	}
	for _, name := range []string{"CUDA_HOST_NODE_PARAMS", "CUgraphNodeParams"} {
		parameters, ok := f.paramOfType(name + "*")
		layout, _ := table.Struct(name)
		switch {
		case !ok:
		case strings.Contains(f.Name, "GetParams"):
			o.add("gb_host_node_was_read(%s, %d);", parameters, layout.Size)
		default:
			o.before = fmt.Sprintf("  uint64_t node[%d];\n  %s = gb_host_node(%[2]s, node, %d);\n", (layout.Size+7)/8, parameters, layout.Size)
		}
	}
}
