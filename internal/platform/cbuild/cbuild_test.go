package cbuild

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// isolate gives the test a cache and a temporary folder of its own, and returns
// the first and the second choice of cache folder.
func isolate(t *testing.T) (first, second string) {
	home, temporary := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	t.Setenv("TMPDIR", temporary)
	t.Setenv("GPUBLAME_CFLAGS", "")
	t.Setenv(cacheVariable, "")
	return filepath.Join(home, "gpublame"), filepath.Join(temporary, fmt.Sprint("gpublame-", os.Geteuid()))
}

// cacheFolder returns the cache that a build goes into.
func cacheFolder() (string, error) {
	folder, err := Build(Recipe{Name: "text", Files: map[string][]byte{"text": nil}})
	return filepath.Dir(folder), err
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
	opened := func(below string) func(*testing.T, string) error {
		return func(*testing.T, string) error {
			folder, _ := cacheFolder()
			paths, _ := filepath.Glob(filepath.Join(folder, below))
			return os.Chmod(paths[0], 0o777)
		}
	}
	for name, spoil := range map[string]func(t *testing.T, folder string) error{
		"all can write":           withMode(0o707),
		"group can write":         withMode(0o770),
		"all can replace it":      opened(".."),
		"all can write the build": opened("text-*"),
		"all can write a file":    opened("text-*/text"),
		"another's home": func(t *testing.T, folder string) error {
			if os.Geteuid() != 0 {
				t.Skip("only root can give a folder away")
			}
			t.Cleanup(func() { wantEntries(t, filepath.Dir(folder), 0) })
			return os.Chown(filepath.Dir(folder), 12345, -1)
		},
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

func TestANamedCacheMayLieInAnOpenFolderButNotBeOne(t *testing.T) {
	isolate(t)
	parent := t.TempDir()
	want := filepath.Join(parent, "cache")
	t.Setenv(cacheVariable, want)
	if err := os.Chmod(parent, 0o777); err != nil {
		t.Fatal(err)
	}
	if got, err := cacheFolder(); got != want || err != nil {
		t.Errorf("cacheFolder = %q, %v; want %q", got, err, want)
	}
	t.Setenv(cacheVariable, parent)
	if _, err := cacheFolder(); err == nil || !strings.Contains(err.Error(), "other users could write to "+parent) {
		t.Errorf("cacheFolder = %v, want a refusal that names the cause", err)
	}
}

func TestAnOpenUmaskStillGivesAPrivateBuild(t *testing.T) {
	cache, _ := isolate(t)
	defer syscall.Umask(syscall.Umask(0))
	if folder, err := Build(printing(`"private"`)); filepath.Dir(folder) != cache || err != nil {
		t.Errorf("Build = %q, %v; want a folder in %q", folder, err, cache)
	}
}

func TestWhatAKilledBuildLeftIsRemoved(t *testing.T) {
	cache, _ := isolate(t)
	old, recent := filepath.Join(cache, scratchPrefix+"old"), filepath.Join(cache, scratchPrefix+"recent")
	if err := errors.Join(os.MkdirAll(old, 0o700), os.Mkdir(recent, 0o700), os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour))); err != nil {
		t.Fatal(err)
	}
	if _, err := cacheFolder(); err != nil || !isMissing(old) || isMissing(recent) {
		t.Errorf("error = %v, old one removed = %t, recent one removed = %t; want only the old one removed", err, isMissing(old), isMissing(recent))
	}
}
