package simulation

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// realHeaders returns the flags that put NVIDIA's types in place of ours.
func realHeaders(t *testing.T) []string {
	include := filepath.Join(os.Getenv("CUDA_HOME"), "include")
	cupti, err := os.ReadFile(filepath.Join(include, "cupti_activity.h"))
	if err != nil || !strings.Contains(string(cupti), "CUpti_ActivityKernel10") {
		t.Skip("CUDA_HOME does not name a CUDA 13 toolkit with CUPTI's headers")
	}
	return []string{"-DSIM_REAL_TYPES", "-isystem", include}
}

const includeTypes = `
#include <stddef.h>
#include <stdio.h>
#ifdef SIM_REAL_TYPES
#include <cupti.h>
#endif
#include <sim_cupti_types.h>
#include <sim_runtime_types.h>
`

// layoutPrinter writes a program that prints every constant, size and offset in our headers.
func layoutPrinter(t *testing.T, simulation Installation) string {
	var headers string
	for _, name := range []string{"cuda", "cupti", "runtime"} {
		text, err := os.ReadFile(filepath.Join(simulation.Include, "sim_"+name+"_types.h"))
		if err != nil {
			t.Fatal(err)
		}
		headers += string(text)
	}
	var expressions []string
	for _, constant := range regexp.MustCompile(`(\w+) = \w+`).FindAllStringSubmatch(headers, -1) {
		expressions = append(expressions, constant[1])
	}
	// Members made by a macro or nested are checked by the offsets of those after them.
	nested := regexp.MustCompile(`(?ms)^  struct \{.*?^  \}|SIM_\w+\(.*?\);`)
	fields := regexp.MustCompile(`(\w+)(?:\[\d+\])?[,;]`)
	for _, layout := range regexp.MustCompile(`(?ms)^typedef struct \{(.*?)^\} (\w+);`).FindAllStringSubmatch(headers, -1) {
		expressions = append(expressions, "sizeof("+layout[2]+")")
		for _, field := range fields.FindAllStringSubmatch(nested.ReplaceAllString(layout[1], ""), -1) {
			if !strings.HasPrefix(field[1], "unused") {
				expressions = append(expressions, fmt.Sprintf("offsetof(%s, %s)", layout[2], field[1]))
			}
		}
	}
	var source strings.Builder
	for _, expression := range expressions {
		fmt.Fprintf(&source, "printf(\"%s = %%ld\\n\", (long)%[1]s);\n", expression)
	}
	return includeTypes + "int main(void) {\n" + source.String() + "}\n"
}

func TestLayoutsAndConstantsAreTheRealOnes(t *testing.T) {
	toolkit := realHeaders(t)
	simulation := install(t)
	files := map[string][]byte{"layout.c": []byte(layoutPrinter(t, simulation))}
	var outputs [2][]string
	for i, flags := range [][]string{nil, toolkit} {
		program, err := simulation.Compile("layout", files, flags...)
		if err != nil {
			t.Fatal(err)
		}
		outputs[i] = strings.Split(mustRun(t, nil, program), "\n")
	}
	for i, got := range outputs[0] {
		if want := outputs[1][i]; got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

// The compiler refuses two different declarations of one function.
func TestSignaturesVersionsAndCallbackIDsAreTheRealOnes(t *testing.T) {
	toolkit := realHeaders(t)
	simulation := install(t)
	compile(t, simulation, "testdata/signatures.c", toolkit, []string{"-I" + simulation.Driver})
}
