package target

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAScriptWithNoInterpreterLineRunsWithTheLibraryFirst(t *testing.T) {
	folder := t.TempDir()
	script, output := filepath.Join(folder, "script"), filepath.Join(folder, "output")
	if err := os.WriteFile(script, []byte(`echo "$LD_PRELOAD $SETTING" >"$1"`), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_PRELOAD", "libdl.so.2")
	t.Setenv("SETTING", "inherited")
	program, err := Find([]string{script, output})
	if err != nil {
		t.Fatal(err)
	}
	process, err := program.Start("libm.so.6", []string{"SETTING=added"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if outcome, err := process.Wait(); err != nil || !outcome.Succeeded() {
		t.Fatalf("Wait = %v, %v; want success", outcome, err)
	}
	if got, err := os.ReadFile(output); string(got) != "libm.so.6:libdl.so.2 added\n" {
		t.Errorf("the script saw %q, %v; want our library, the other one, and our setting", got, err)
	}
}
