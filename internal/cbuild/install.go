package cbuild

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// manifest lists the files of a finished build. The cleaners of temporary and
// scratch folders remove old files one by one, so a folder alone proves nothing.
const manifest = ".manifest"

func isWhole(folder string) bool {
	list, err := os.ReadFile(filepath.Join(folder, manifest))
	return err == nil && !slices.ContainsFunc(strings.Split(string(list), "\n"), func(name string) bool {
		return isMissing(filepath.Join(folder, name))
	})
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
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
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
