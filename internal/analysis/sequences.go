package analysis

import (
	"fmt"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

// sequences adds up the parts of each run among some files.
type sequences struct {
	byRun     map[string]*sequence
	all       []*sequence
	hasOthers bool // some file is a whole run
}

type sequence struct {
	pprofout.Sequence
	first int // the index of a file
}

// runOf returns the run that a profile is a part of, or "" if it is all of one.
func runOf(p *profile.Profile) string {
	totals, _ := pprofout.ReadTotals(p)
	return totals.Part.Run
}

func (s *sequences) of(run string, index int) *sequence {
	if s.byRun == nil {
		s.byRun = map[string]*sequence{}
	}
	if s.byRun[run] == nil {
		s.byRun[run] = &sequence{first: index}
		s.all = append(s.all, s.byRun[run])
	}
	return s.byRun[run]
}

// mergeInto returns the profile of all the files, of which merger has had the whole runs.
func (s *sequences) mergeInto(merger *pprofout.Merger, paths []string, newInspector func() Inspector) (*profile.Profile, error) {
	if len(s.all) == 1 && !s.hasOthers {
		return s.all[0].Profile(), nil
	}
	inspect := inspectorOf(newInspector)
	for _, run := range s.all {
		p := run.Profile()
		run.Sequence = pprofout.Sequence{}
		inspect(run.first, p)
		if err := merger.Add(p); err != nil {
			return nil, fmt.Errorf("%s: %w", paths[run.first], err)
		}
	}
	return merger.Profile()
}

func inspectorOf(newInspector func() Inspector) Inspector {
	if newInspector == nil {
		return func(int, *profile.Profile) {}
	}
	return newInspector()
}
