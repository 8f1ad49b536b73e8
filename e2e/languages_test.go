package e2e

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

// Each stand-in exports one function that the real runtime does.
func TestTheReportSaysWhereStacksStopInOtherLanguages(t *testing.T) {
	t.Parallel()
	for language, symbol := range map[string]string{"Java": "JNI_CreateJavaVM", "JavaScript": "napi_create_function", "Julia": "jl_eval_string"} {
		runtime := harness.CompileFiles(t, "runtime", map[string][]byte{"runtime.c": []byte("void " + symbol + "(void) {}")}, "-shared", "-fPIC")
		run := harness.Record(t, cases(t, "calls"), "linked").With("LD_PRELOAD=" + runtime).Succeed()
		wantText(t, run.Stderr, "Stacks stop where "+language+" calls")
	}
}
