package collect

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAThreadBackInTheSameSystemCallHasMoved(t *testing.T) {
	const line = "0 0x3 0x7ffc10 0x1 0x0 0x0 0x0 0x7ffc00 0x4010\n"
	open := func(content string) int {
		path := filepath.Join(t.TempDir(), "proc")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return int(file.Fd())
	}
	for _, test := range []struct {
		syscall, schedstat string
		want               bool
	}{
		{line, "100 20 7\n", false},
		{line, "150 20 8\n", true},
		{"running\n", "100 20 7\n", true},
	} {
		w := watch{syscall: open(test.syscall), schedstat: open(test.schedstat)}
		if got := w.hasMoved([]byte(line), 7); got != test.want {
			t.Errorf("with %q and %q, hasMoved = %t, want %t", test.syscall, test.schedstat, got, test.want)
		}
	}
}

func FuzzSyscallLine(f *testing.F) {
	for _, line := range []string{"202 0x7f10 0x80 0x0 0x0 0x0 0x0 0x7ffc00 0x4010\n", "-1 0x7ffc00 0x4010\n", "running\n", "7 0x1 0x2 0x3"} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		call, sp, pc := parseSyscall(line)
		if pc == 0 {
			return
		}
		a := call.arguments
		again, spAgain, pcAgain := parseSyscall(fmt.Appendf(nil, "%d %#x %#x %#x %#x %#x %#x %#x %#x", call.number, a[0], a[1], a[2], a[3], a[4], a[5], sp, pc))
		if again != call || spAgain != sp || pcAgain != pc {
			t.Errorf("%q gives %v, %#x, %#x, and written again %v, %#x, %#x", line, call, sp, pc, again, spAgain, pcAgain)
		}
	})
}
