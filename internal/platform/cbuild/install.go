package cbuild

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// manifest lists the files of a finished build. The cleaners of temporary and
// scratch folders remove old files one by one, so a folder alone proves nothing.
const manifest = ".manifest"

// checkBuild returns fs.ErrNotExist for a build that is not whole, and another
// error for one that is not to be trusted.
func checkBuild(folder string) error {
	if err := checkPrivate(folder); err != nil {
		return err
	}
	list, err := os.ReadFile(filepath.Join(folder, manifest))
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(string(list), "\n") {
		for ; name != "." && name != "/" && name != ""; name = filepath.Dir(name) {
			if err := checkPrivate(filepath.Join(folder, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

const scratchPrefix = "building-"

// removeAbandoned clears up after builds that were killed.
func removeAbandoned(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}

// install moves a finished build into place. Where an earlier one is there, it
// only fills the gaps, since a running program may have loaded the rest.
func install(scratch, folder string) error {
	var names []string
	err := fs.WalkDir(os.DirFS(scratch), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		names = append(names, name)
		// The compiler goes by the umask.
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(filepath.Join(scratch, name), info.Mode()&^0o022)
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(scratch, manifest), []byte(strings.Join(names, "\n")), 0o600); err != nil {
		return err
	}
	if err := os.Rename(scratch, folder); !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, name := range append(names, manifest) {
		path := filepath.Join(folder, name)
		if !isMissing(path) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(scratch, name), path); err != nil {
			return err
		}
	}
	return nil
}
