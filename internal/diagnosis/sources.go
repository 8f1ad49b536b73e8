package diagnosis

import (
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/platform/sourcefile"
)

const mostLineRunes = 200

// sources gives the text of source lines.
type sources struct {
	recorded time.Time
	files    sourcefile.Files
}

func newSources(recorded time.Time) *sources {
	return &sources{recorded: recorded, files: sourcefile.Files{}}
}

// line returns "" if the text cannot be had.
func (s *sources) line(site sites.Site) string {
	text := []rune(strings.Join(strings.Fields(s.files.Read(site.File, s.recorded).Line(site.Line)), " "))
	return event.Printable(string(text[:min(len(text), mostLineRunes)]))
}
