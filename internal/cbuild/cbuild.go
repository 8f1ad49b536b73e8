// Package cbuild compiles embedded C with the machine's compiler, once: the
// result is cached by content, architecture and glibc version, in a folder that
// only this user can write.
package cbuild

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Recipe says how to build something.
type Recipe struct {
	Name  string
	Files map[string][]byte // by path inside the build folder
	// Stages run in order, and the commands of a stage in parallel. A command is
	// the compiler's arguments, with paths relative to the build folder.
	Stages [][][]string
}

// Files reads a tree of sources for a Recipe.
func Files(tree fs.FS) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = fs.ReadFile(tree, path)
		}
		return err
	})
	return files, err
}

// Build returns the folder that holds the recipe's sources and results. Its path
// is fit for LD_PRELOAD. Concurrent builds of one recipe are safe.
func Build(recipe Recipe) (string, error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	flags := append([]string{"-Wall", "-Wextra"}, strings.Fields(os.Getenv("GPUBLAME_CFLAGS"))...)
	folder := filepath.Join(cache, recipe.Name+"-"+recipe.key(flags))
	if isWhole(folder) {
		return folder, nil
	}
	scratch, err := os.MkdirTemp(cache, "building-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := recipe.run(scratch, flags); err != nil {
		return "", fmt.Errorf("cannot build the %s: %w", recipe.Name, err)
	}
	if err := install(scratch, folder); err != nil {
		return "", err
	}
	return folder, nil
}

func (r Recipe) key(flags []string) string {
	// A machine without getconf only loses the sharing of a home between glibcs.
	glibc, _ := exec.Command("getconf", "GNU_LIBC_VERSION").Output()
	hash := sha256.New()
	hash.Write(fmt.Appendf(nil, "%s %q %q %q", runtime.GOARCH, glibc, flags, r.Stages))
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		hash.Write(fmt.Appendf(nil, "%q %d", path, len(r.Files[path])))
		hash.Write(r.Files[path])
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

func (r Recipe) run(folder string, flags []string) error {
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return fmt.Errorf("no C compiler %q was found; install gcc, or name a compiler in CC", compiler[0])
	}
	for path, content := range r.Files {
		path = filepath.Join(folder, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	for _, stage := range r.Stages {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, arguments := range stage {
			group.Go(func() error {
				command := exec.Command(compiler[0], slices.Concat(compiler[1:], flags, arguments)...)
				command.Dir = folder
				if output, err := command.CombinedOutput(); err != nil {
					return fmt.Errorf("%s: %w\n%s", command, err, output)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}
