package wrappers

import "fmt"

// aroundGraphCall returns the statements before and after a driver call that makes, launches or changes an
// executable graph, if this is one. cupti_graphs.c needs to see them all.
func aroundGraphCall(f Function) (before, after string) {
	use, handle, result := "GB_GRAPH_CHANGE", "", ""
	if executable, ok := f.paramOfType("CUgraphExec"); ok {
		handle, result = word(executable), word(executable)
		if BaseName(f.Name) == "cuGraphLaunch" {
			use = "GB_GRAPH_LAUNCH"
		}
	} else if made, ok := f.paramOfType("CUgraphExec*"); ok {
		source, _ := f.paramOfType("CUgraph")
		use, handle, result = "GB_GRAPH_MAKE", word(source), fmt.Sprintf("result == 0 && %s ? gb_field64(%[1]s, 0) : 0", made)
		// A graph that kernels may launch is left alone.
		if flags, ok := f.paramNamed("flags"); ok {
			handle = fmt.Sprintf("%s & GB_DEVICE_LAUNCH ? 0 : %s", flags, handle)
		} else if f.Takes("CUDA_GRAPH_INSTANTIATE_PARAMS*") {
			handle = "0"
		}
	} else {
		return "", ""
	}
	return fmt.Sprintf("  if (call.role) gb_before_graph_call(&call, %s, %s);\n", use, handle),
		fmt.Sprintf("  if (call.role && call.holds_graphs) gb_after_graph_call(&call, %s, %s);\n", use, result)
}
