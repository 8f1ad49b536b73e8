package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	defaultProfileOfARank = regexp.MustCompile(`^gpublame\.r\d+\.pb\.gz$`)
	defaultPeriod         = regexp.MustCompile(`^gpublame(\.r\d+)?\.\d{8}T[\d.]+Z\.pb\.gz$`)
)

// inputsOf returns the files that were named, with a folder's in its place. With none,
// it is what record last wrote by default: one profile, or one for each rank or period.
func inputsOf(arguments []string) ([]string, error) {
	if len(arguments) == 0 {
		latest := []string{defaultProfile}
		for _, name := range []*regexp.Regexp{defaultProfileOfARank, defaultPeriod} {
			if files, _ := filesIn(".", name.MatchString); len(files) > 0 && !lastWritten(latest).After(lastWritten(files)) {
				latest = files
			}
		}
		return latest, nil
	}
	var inputs []string
	for _, path := range arguments {
		files := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if files, err = runsIn(path); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, files...)
	}
	return inputs, nil
}

// runsIn takes recordings only where there is no profile, since a run that keeps one has both.
func runsIn(folder string) ([]string, error) {
	for _, extension := range []string{".pb.gz", ".rec"} {
		files, err := filesIn(folder, func(name string) bool { return strings.HasSuffix(name, extension) && name[0] != '.' })
		if err != nil || len(files) > 0 {
			return files, err
		}
	}
	return nil, fmt.Errorf("%s is a folder with no *.pb.gz or *.rec file in it", folder)
}

// filesIn puts r9 before r10.
func filesIn(folder string, wanted func(name string) bool) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if wanted(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return paths, err
}

func lastWritten(paths []string) (last time.Time) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
