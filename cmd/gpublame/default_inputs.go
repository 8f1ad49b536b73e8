package main

import (
	"os"
	"regexp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/screen"
	"gpublame/internal/run/load"
)

var (
	defaultProfileOfARank = regexp.MustCompile(`^gpublame\.r\d+\.pb\.gz$`)
	defaultPeriod         = regexp.MustCompile(`^gpublame(\.r\d+)?\.\d{8}T[\d.]+Z\.pb\.gz$`)
)

// defaultInputs returns what record last wrote under its default name: one profile,
// or one for each rank or period.
func defaultInputs() []string {
	latest := []string{defaultProfile}
	for _, name := range []*regexp.Regexp{defaultProfileOfARank, defaultPeriod} {
		if files, _ := filesIn(".", name.MatchString); len(files) > 0 && !writtenAt(newest(latest)).After(writtenAt(newest(files))) {
			latest = files
		}
	}
	if len(latest) == 1 {
		return latest
	}
	// A run replaces neither earlier periods nor the higher ranks of a larger job.
	all, last := len(latest), newest(latest)
	began := startOfRun(last)
	latest = slices.DeleteFunc(latest, func(path string) bool { return path != last && writtenAt(path).Before(began) })
	if older := all - len(latest); older > 0 {
		tell("leaving out " + screen.Count(int64(older), "file") + " from before the latest run began; name the folder to read all")
	}
	return latest
}

// laterRunWithoutCUDA returns the file of one that would have replaced an input, had it made a call.
func laterRunWithoutCUDA(inputs []string) string {
	for _, input := range inputs {
		if later := outfile.Tagged(input, outfile.NoCUDA); writtenAt(later).After(writtenAt(input)) {
			return later
		}
	}
	return ""
}

func newest(paths []string) string {
	return slices.MaxFunc(paths, func(a, b string) int { return writtenAt(a).Compare(writtenAt(b)) })
}

// writtenAt returns the zero time for a file that is not there.
func writtenAt(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// startOfRun returns the zero time for a file that is unfit, which its reader will report.
func startOfRun(path string) time.Time {
	file, err := load.One(path, attribution.CriticalPath)
	if err != nil {
		return time.Time{}
	}
	// A file server's clock may differ from the host's, so the earlier answer counts.
	start := time.Unix(0, file.StartUnixNs)
	if byFile := writtenAt(path).Add(-file.Wall); byFile.Before(start) {
		start = byFile
	}
	return start.Add(-file.Period.From)
}
