package sites

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// PyTorch's dispatcher has an entry for each overload: at::_ops::index_Tensor::call.
	dispatcherEntry = regexp.MustCompile(`^at::_ops::(\w+)::(?:call|redispatch)$`)
	overloadName    = regexp.MustCompile(`^(.+?)(_[A-Z]\w*|_(dim|self|dtype|device|int|other|out|names|list|padding|default|input|vec|stable)(_\w+)?)$`)
	// The kernel's host side, in case the entry was inlined or tail-called away.
	nativeFunction = regexp.MustCompile(`^at::native::(\w+?)(?:_out)?_cuda(?:_out)?(?:_impl)?(?:<.*)?$`)
	pythonBinding  = regexp.MustCompile(`^(?:torch::autograd::)?THPVariable_(\w+)$`)
)

// operatorOf returns the operator that a native function implements, or "".
func operatorOf(function string) string {
	if !strings.HasPrefix(function, "at::") && !strings.Contains(function, "THPVariable_") {
		return ""
	}
	if match := dispatcherEntry.FindStringSubmatch(function); match != nil {
		return aten(overloadName.ReplaceAllString(match[1], "$1"))
	}
	if match := nativeFunction.FindStringSubmatch(function); match != nil && !strings.HasSuffix(match[1], "_kernel") {
		return aten(match[1])
	}
	if match := pythonBinding.FindStringSubmatch(function); match != nil {
		switch name := match[1]; name {
		case "tensor", "as_tensor", "asarray":
			return "torch." + name
		case "cpu", "cuda", "tolist", "numpy", "new_tensor":
			return "Tensor." + name
		}
	}
	return ""
}

// aten names an operator as its users know it.
func aten(name string) string {
	switch name {
	case "_local_scalar_dense":
		name = "item"
	case "_to_copy":
		name = "to"
	case "_index_put_impl_":
		name = "index_put_"
	}
	return "aten::" + name
}

// Operators returns those that the stack is inside: first the one that made the
// CUDA call, and last the one that the user wrote.
func (s Stack) Operators() []string {
	var operators []string
	for _, frame := range s {
		// An operator further out, such as a custom function's, only called this code.
		if frame.IsPython() {
			break
		}
		if frame.Operator != "" && !slices.Contains(operators, frame.Operator) {
			operators = append(operators, frame.Operator)
		}
	}
	return operators
}
