package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/torchtrace"
)

// inputsOf returns the files that were named, with a folder's in its place.
func inputsOf(arguments []string) ([]string, error) {
	if len(arguments) == 0 {
		return defaultInputs(), nil
	}
	return withFolders(arguments, ".pb.gz", ".rec")
}

func withFolders(arguments []string, extensions ...string) (inputs []string, err error) {
	for _, path := range arguments {
		if path == "-" {
			path = os.Stdin.Name()
		}
		files := []string{path}
		if isFolder(path) {
			if files, err = runsIn(path, extensions); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, files...)
	}
	return onceEach(inputs), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// onceEach leaves out the files that a glob or a folder has named again.
func onceEach(paths []string) []string {
	isNamed := map[string]bool{}
	return slices.DeleteFunc(paths, func(path string) bool {
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		wasNamed := isNamed[path]
		isNamed[path] = true
		return wasNamed
	})
}

// runsIn takes only the first kind of file that it finds, since a run that keeps a recording has a profile too.
func runsIn(folder string, extensions []string) ([]string, error) {
	for _, extension := range extensions {
		files, err := filesIn(folder, func(name string) bool { return strings.HasSuffix(name, extension) && name[0] != '.' })
		if err != nil || len(files) > 0 {
			return files, err
		}
	}
	files, err := tracesIn(folder)
	if err == nil && len(files) == 0 {
		files, err = tracesBelow(folder)
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s is a folder with no *%s file in it, and no trace of torch.profiler", folder, strings.Join(extensions, " or *"))
	}
	return files, err
}

// tracesIn passes over other JSON, such as a job's configuration.
func tracesIn(folder string) ([]string, error) {
	return filesIn(folder, func(name string) bool {
		if name[0] == '.' || !strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".json") {
			return false
		}
		file, err := os.Open(filepath.Join(folder, name))
		if err != nil {
			return true // its reader will say why
		}
		defer func() { _ = file.Close() }()
		return !torchtrace.IsOtherJSON(file)
	})
}

// tracesBelow takes those of a folder for each cycle, such as iteration_10, and puts each rank's next to each other.
func tracesBelow(folder string) (files []string, err error) {
	cycles, err := filesIn(folder, func(name string) bool {
		return isFolder(filepath.Join(folder, name)) && name[0] != '.' && strings.ContainsAny(name[len(name)-1:], "0123456789")
	})
	for _, cycle := range cycles {
		traces, err := tracesIn(cycle)
		if err != nil {
			return nil, err
		}
		files = append(files, traces...)
	}
	slices.SortStableFunc(files, compareNames)
	return files, err
}

// compareNames puts r9 before r10, whatever their folders.
func compareNames(a, b string) int {
	a, b = filepath.Base(a), filepath.Base(b)
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func filesIn(folder string, wanted func(name string) bool) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if wanted(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	slices.SortStableFunc(paths, compareNames)
	return paths, err
}

// recordingsOf is inputsOf for a command that a profile is not enough for.
func recordingsOf(arguments []string) ([]string, error) {
	if len(arguments) == 0 {
		return nil, errors.New("name one recording, saved by 'gpublame record --keep FILE', or those of a job's ranks")
	}
	return withFolders(arguments, ".rec")
}
