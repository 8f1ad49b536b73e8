package wrappers

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// BuildTraceLibrary returns the path of the library that trace preloads, compiling
// it unless it is cached. The tables are those of Select.
func BuildTraceLibrary(tables []Table) (string, error) {
	plans, err := renderPlans(tables)
	if err != nil {
		return "", err
	}
	files := sources("shared/...", "trace")
	files["trace_plans.c"] = plans
	return flavor{
		name: "tracer", fileName: "libgpublame-trace.so", header: "trace_wrapper.h", files: files, flags: []string{"-DGB_TRACE"}, body: tracingBody,
	}.build(tables)
}

func renderPlans(tables []Table) ([]byte, error) {
	var follows, plans bytes.Buffer
	count := 0
	for t := range tables {
		for _, function := range tables[t].Functions {
			plan := tables[t].TracePlan(function)
			if plan.ArgumentsSize+plan.ResultSize > mostArguments {
				return nil, fmt.Errorf("cannot trace %s: it passes more than %d bytes by value", function.Name, mostArguments)
			}
			offset := func(param int) int {
				if param == NoParam {
					return -1
				}
				return plan.Offsets[param]
			}
			fmt.Fprintf(&plans, "  {%d, %d, %d, %d, %d, %d, %d},\n", count, len(plan.Follows), plan.ArgumentsSize, plan.ResultSize,
				plan.followedSize(), bit(plan.HasStatus), bit(containsAny(function.Name, "Get", "IsCapturing")))
			for _, f := range plan.Follows {
				fmt.Fprintf(&follows, "  {%d, %d, %d, %d, %d},\n", f.Kind, bit(f.Output), f.Size, offset(f.Param), offset(f.Count))
			}
			count += len(plan.Follows)
		}
	}
	return fmt.Appendf(nil, "%s#include \"trace_wrapper.h\"\nconst struct gb_follow gb_follows[] = {\n%s};\n"+
		"const struct gb_plan gb_plans[GB_FUNCTION_END] = {\n  {0},\n%s};\n", banner, &follows, &plans), nil
}

func tracingBody(out *bytes.Buffer, w wrapper, route string) {
	found, arguments := w.table.effectsOf(w.Function), "NULL"
	if len(w.Params) > 0 {
		arguments = "&arguments"
		fmt.Fprintf(out, "  struct __attribute__((packed)) { %s; } arguments = {%s};\n", strings.ReplaceAll(w.parameters, ",", ";"), w.arguments)
	}
	enter := fmt.Sprintf("gb_trace_enter(&call, %d, %s, %s, __builtin_frame_address(0))", w.number, route, arguments)
	fmt.Fprintf(out, "  struct gb_traced call;\n  %s\n", found.before)
	switch isVoid := w.Result.Class == Void; {
	case route == byInjection && isVoid:
		fmt.Fprintf(out, "  %s;\n", enter)
	case route == byInjection:
		fmt.Fprintf(out, "  %s;\n  %s result = (%[2]s)%s;\n", enter, w.result, w.nvtxResult())
	case isVoid:
		fmt.Fprintf(out, "  gb_type_%d *target = %s;\n  if (target) target(%s);\n", w.number, enter, w.arguments)
	case route == byRouter:
		fmt.Fprintf(out, "  gb_type_%d *target = %s;\n  %s result = target(%s);\n", w.number, enter, w.result, w.arguments)
	default:
		missing := strings.TrimPrefix(w.returnIfMissing(), "return ")
		fmt.Fprintf(out, "  gb_type_%d *target = %s;\n  %s result = target ? target(%s) : %s\n", w.number, enter, w.result, w.arguments, missing)
	}
	if statement := cmp.Or(found.onSuccess, w.lookupStatement()); statement != "" {
		fmt.Fprintf(out, "  if (result == 0) { %s }\n", statement)
	}
	if w.Result.Class == Void {
		out.WriteString("  gb_trace_leave(&call, NULL);\n")
		return
	}
	out.WriteString("  gb_trace_leave(&call, &result);\n  return result;\n")
}

// nvtxResult is what a program expects of NVTX: handles that differ, and no depth.
func (w wrapper) nvtxResult() string {
	switch {
	case strings.HasPrefix(w.Name, "nvtxDomainRegisterString"):
		return fmt.Sprintf("gb_nvtx_register(%s, %d)", variable(w.Params[1]), bit(strings.HasSuffix(w.Name, "W")))
	case w.Result.Class == Int32:
		return "GB_NVTX_NO_DEPTH"
	}
	return "gb_nvtx_new_handle()"
}
