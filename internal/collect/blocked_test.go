package collect

import (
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
