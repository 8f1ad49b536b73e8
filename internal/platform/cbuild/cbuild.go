// Package cbuild compiles embedded C with the machine's compiler, once: the
// result is cached by content, architecture and glibc version, in a folder that
// only this user can write. A packaged gpublame unpacks its results there instead.
package cbuild

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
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

// Build returns the folder that holds the recipe's results, and its sources unless they came prebuilt.
// Its path is fit for LD_PRELOAD. Concurrent builds of one recipe are safe.
func Build(recipe Recipe) (string, error) {
	flags := append([]string{"-Wall", "-Wextra"}, extraFlags()...)
	name := recipe.Name + "-" + recipe.key(flags)
	fill := func(folder string) error { return recipe.run(folder, flags) }
	if results := prebuilt(name); results != nil {
		fill = func(folder string) error { return unpack(results, folder) }
	} else if len(recipe.Stages) > 0 {
		name += "-" + recipe.machineKey()
	}
	var problems []error
	for _, candidate := range caches() {
		folder, err := buildIn(candidate, name, fill)
		if err == nil {
			return folder, nil
		}
		if _, failed := errors.AsType[compilerError](err); failed {
			return "", fmt.Errorf("cannot build the %s: %w", recipe.Name, err)
		}
		problems = append(problems, fmt.Errorf("  %s: %w", candidate.path, err))
	}
	return "", fmt.Errorf("no folder can hold the built library; name one of your own in %s:\n%w", cacheVariable, errors.Join(problems...))
}

func buildIn(candidate cache, name string, fill func(folder string) error) (string, error) {
	cache, err := candidate.open()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, name)
	if err := checkBuild(folder); !errors.Is(err, fs.ErrNotExist) {
		return folder, err
	}
	defer awaitTurn(folder)()
	removeAbandoned(cache)
	scratch, err := os.MkdirTemp(cache, scratchPrefix)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// Only a change to the cache, such as that one, makes NFS forget that the build was missing.
	if checkBuild(folder) == nil {
		return folder, nil
	}
	if err := fill(scratch); err != nil {
		return "", err
	}
	if err := install(scratch, folder); err != nil {
		return "", err
	}
	return folder, checkBuild(folder)
}

// glibcVersion is empty on a machine without getconf, which only loses the sharing
// of a home between glibcs.
var glibcVersion = sync.OnceValue(func() []byte {
	version, _ := exec.Command("getconf", "GNU_LIBC_VERSION").Output()
	return version
})

// machineKey covers what key leaves out: the glibc, and where other builds lie.
func (r Recipe) machineKey() string {
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q", glibcVersion(), r.Stages)))
}

// key is the same on every machine of one architecture.
func (r Recipe) key(flags []string) string {
	hash := sha256.New()
	hash.Write(fmt.Appendf(nil, "%s %q", runtime.GOARCH, flags))
	for _, stage := range r.Stages {
		for _, arguments := range stage {
			hash.Write(fmt.Appendf(nil, "%q", anywhere(arguments)))
		}
		hash.Write([]byte{'\n'})
	}
	for _, path := range slices.Sorted(maps.Keys(r.Files)) {
		hash.Write(fmt.Appendf(nil, "%q %d", path, len(r.Files[path])))
		hash.Write(r.Files[path])
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}
