package skiplist

import (
	"bytes"
	"strings"
	"testing"
)

func TestLightSkipsItsOwnListUnlessTheUserSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		file, symbol string
		want         bool
	}{
		{"", "cudaLaunchKernel_ptsz", true},
		{"", "__cudaLaunchKernel", true},
		{"", "cuOccupancyMaxActiveBlocksPerMultiprocessor", true},
		{"", "cuLaunchKernel", false},
		{"!cudaLaunchKernel", "cudaLaunchKernel", false},
		{"!cudaLaunchKernel", "cudaLaunchKernelExC", true},
		{"cudaLaunchKernel = launch", "cudaLaunchKernel", true},
		{"cudaFuncSetAttribute = sync", "cuFuncSetAttribute", false},
	} {
		edited, restored := Builtin(), Builtin()
		if _, err := edited.Override("edited", strings.NewReader(c.file)); err != nil {
			t.Fatal(err)
		}
		var printed bytes.Buffer
		_, _ = edited.WriteTo(&printed)
		if !strings.Contains(printed.String(), "\ncudaLaunchKernelExC = launch  # skipped by --light\n") {
			t.Errorf("after %q the printed list does not mark cudaLaunchKernelExC", c.file)
		}
		if _, err := restored.Override("printed", &printed); err != nil {
			t.Fatal(err)
		}
		if got, again := edited.SkippedByLight(c.symbol), restored.SkippedByLight(c.symbol); got != c.want || again != c.want {
			t.Errorf("after %q, %s is skipped: %v, and %v once printed; want %v", c.file, c.symbol, got, again, c.want)
		}
	}
}
