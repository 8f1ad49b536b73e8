package cbuild

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// isolate gives the test a cache and a temporary folder of its own, and returns
// the first and the second choice of cache folder.
func isolate(t *testing.T) (first, second string) {
	home, temporary := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	t.Setenv("TMPDIR", temporary)
	t.Setenv("GPUBLAME_CFLAGS", "")
	return filepath.Join(home, "gpublame"), filepath.Join(temporary, fmt.Sprint("gpublame-", os.Geteuid()))
}

func TestTheCacheIsPrivate(t *testing.T) {
	want, _ := isolate(t)
	got, err := cacheFolder()
	if got != want || err != nil {
		t.Fatalf("cacheFolder = %q, %v; want %q", got, err, want)
	}
	if info, err := os.Stat(got); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v; want mode 0700", info, err)
	}
}

func TestAnUnfitCacheFolderIsPassedOver(t *testing.T) {
	withMode := func(mode os.FileMode) func(*testing.T, string) error {
		return func(_ *testing.T, folder string) error {
			return errors.Join(os.Mkdir(folder, 0o700), os.Chmod(folder, mode))
		}
	}
	named := func(name string) func(*testing.T, string) error {
		return func(t *testing.T, folder string) error {
			t.Setenv("XDG_CACHE_HOME", folder+name)
			return nil
		}
	}
	for name, spoil := range map[string]func(t *testing.T, folder string) error{
		"all can write":   withMode(0o707),
		"group can write": withMode(0o770),
		"space":           named(" x"),
		"colon":           named(":x"),
		"loader variable": named("$ORIGIN"),
		"link":            func(t *testing.T, folder string) error { return os.Symlink(t.TempDir(), folder) },
		"file":            func(_ *testing.T, folder string) error { return os.WriteFile(folder, nil, 0o600) },
		"no home": func(t *testing.T, _ string) error {
			t.Setenv("XDG_CACHE_HOME", "")
			t.Setenv("HOME", "")
			return nil
		},
		"another owner": func(t *testing.T, folder string) error {
			if os.Geteuid() != 0 {
				t.Skip("only root can give a folder away")
			}
			return errors.Join(os.Mkdir(folder, 0o700), os.Chown(folder, 12345, -1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			first, want := isolate(t)
			if err := spoil(t, first); err != nil {
				t.Fatal(err)
			}
			if got, err := cacheFolder(); got != want || err != nil {
				t.Errorf("cacheFolder = %q, %v; want %q", got, err, want)
			}
		})
	}
}

func printing(expression string) Recipe {
	return Recipe{
		Name:   "example",
		Files:  map[string][]byte{"src/main.c": []byte("#include <stdio.h>\nint main(void) { puts(" + expression + "); }")},
		Stages: [][][]string{{{"-c", "src/main.c"}}, {{"main.o", "-o", "program"}}},
	}
}

func wantOutput(t *testing.T, recipe Recipe, want string) {
	t.Helper()
	folder, err := Build(recipe)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := exec.Command(filepath.Join(folder, "program")).Output(); string(got) != want+"\n" {
		t.Errorf("the program printed %q, %v; want %q", got, err, want)
	}
}

func TestABuildIsCachedByItsSourcesAndFlags(t *testing.T) {
	isolate(t)
	wantOutput(t, printing(`"one"`), "one")
	wantOutput(t, printing(`"two"`), "two")
	for _, word := range []string{"three", "four"} {
		t.Setenv("GPUBLAME_CFLAGS", fmt.Sprintf("-DWORD=%q", word))
		wantOutput(t, printing("WORD"), word)
	}
	t.Setenv("CC", "absent-compiler")
	wantOutput(t, printing("WORD"), "four")
	if _, err := Build(printing(`"five"`)); err == nil || !strings.Contains(err.Error(), `no C compiler "absent-compiler"`) {
		t.Errorf("Build = %v, want an error that names the compiler", err)
	}
}

func wantEntries(t *testing.T, folder string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(folder); len(entries) != want {
		t.Errorf("the cache holds %v, %v; want %d entries", entries, err, want)
	}
}

func TestAFailedBuildSaysWhyAndLeavesNothing(t *testing.T) {
	cache, _ := isolate(t)
	if _, err := Build(printing("undeclared_name")); err == nil || !strings.Contains(err.Error(), "undeclared_name") {
		t.Errorf("Build = %v, want the compiler's message", err)
	}
	wantEntries(t, cache, 0)
}

func TestConcurrentBuildsAllSucceed(t *testing.T) {
	cache, _ := isolate(t)
	var builds errgroup.Group
	for range 6 {
		builds.Go(func() error {
			_, err := Build(printing(`"shared"`))
			return err
		})
	}
	if err := builds.Wait(); err != nil {
		t.Fatal(err)
	}
	wantEntries(t, cache, 1)
	wantOutput(t, printing(`"shared"`), "shared")
}

func TestFilesThatACleanerRemovedAreBuiltAgain(t *testing.T) {
	isolate(t)
	recipe := Recipe{Name: "cleaned", Files: map[string][]byte{"a.c": []byte("int a;\n")}, Stages: [][][]string{{{"-c", "a.c"}}}}
	folder, err := Build(recipe)
	if err != nil {
		t.Fatal(err)
	}
	object := filepath.Join(folder, "a.o")
	if err := os.Remove(object); err != nil {
		t.Fatal(err)
	}
	if again, err := Build(recipe); again != folder || err != nil || isMissing(object) {
		t.Errorf("Build = %q, %v, with a.o missing = %t; want %q, whole", again, err, isMissing(object), folder)
	}
}
