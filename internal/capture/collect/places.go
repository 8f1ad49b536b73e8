package collect

import (
	"os"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/platform/sourcefile"
)

// places puts in the catalog where the lines of calls' stacks stand in their functions, so that a replay needs no source.
type places struct {
	files   sourcefile.Files
	started time.Time
	isNoted []bool // by LocationID
}

// note takes a location's lines, and the file that they were compiled into, if any.
func (p *places) note(catalog *event.Catalog, id event.LocationID, compiled string, lines ...event.Line) {
	isNoted := event.Slot(&p.isNoted, id)
	if *isNoted || lines[0].File == "" {
		return
	}
	*isNoted = true
	numbered := p.started
	if info, err := os.Stat(compiled); err == nil {
		numbered = info.ModTime()
	}
	for _, line := range lines {
		if place, ok := p.files.Read(line.File, numbered).PlaceOf(line.Line); ok {
			catalog.Places = append(catalog.Places, event.Place{File: line.File, Line: line.Line, Loop: place.Loop, Branch: place.Branch})
		}
	}
}
