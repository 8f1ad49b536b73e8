package diagnosis

import (
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

const (
	mostSourceBytes = 4 << 20
	mostLineRunes   = 200
)

// A profile from someone else must not get a line of just any file into a report.
var sourceName = regexp.MustCompile(`(?i)\.(py|pyx|cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|rs|go|jl|f|f90|cuf)$`)

// sources gives the text of source lines.
type sources struct {
	recorded time.Time
	files    map[string][]string
}

func newSources(recorded time.Time) *sources {
	return &sources{recorded: recorded, files: map[string][]string{}}
}

// line returns "" if the text cannot be had.
func (s *sources) line(site sites.Site) string {
	lines, known := s.files[site.File]
	if !known {
		lines = s.read(site.File)
		s.files[site.File] = lines
	}
	if site.Line < 1 || site.Line > int64(len(lines)) {
		return ""
	}
	text := []rune(strings.Join(strings.Fields(lines[site.Line-1]), " "))
	return event.Printable(string(text[:min(len(text), mostLineRunes)]))
}

// read passes over a file that was edited since the run, whose lines have moved.
func (s *sources) read(name string) []string {
	if !sourceName.MatchString(name) {
		return nil
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.ModTime().After(s.recorded) {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, mostSourceBytes))
	if err != nil {
		return nil
	}
	return strings.Split(string(text), "\n")
}
