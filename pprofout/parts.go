package pprofout

import (
	"fmt"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Part says where in a run a profile begins. The zero value is a whole run.
type Part struct {
	Run  string // the same in all its parts, and in no other run
	From time.Duration
}

// CommentNarrowed marks a profile from which sample types or labels were taken.
const CommentNarrowed = "#narrowed to some sample types or labels"

const keyPart, partFormat = "part", "from %v, of run %q"

// BuildPart is Build for a part of a run.
func BuildPart(blame *attribution.Blame, catalog *event.Catalog, run event.Run, part Part) *profile.Profile {
	// A store should not see types come and go.
	p := build(blame, catalog, run, run.Light || run.UsedCUDA && !blame.Timed)
	p.Comments = append(p.Comments, part.comment())
	return p
}

func (p *Part) comment() string { return keyPart + ": " + fmt.Sprintf(partFormat, p.From, p.Run) }

func (p *Part) read(value string) error {
	_, err := fmt.Sscanf(value, partFormat, durationAt{&p.From}, &p.Run)
	return err
}
