package load

import (
	"fmt"

	"gpublame/internal/run"
)

// sequences adds up the periods of each run among some files.
type sequences struct {
	byRun     map[string]*sequence
	all       []*sequence
	hasOthers bool // some file is a whole run
}

type sequence struct {
	run.Sequence
	first int // the index of a file
}

func (s *sequences) of(name string, index int) *sequence {
	if s.byRun == nil {
		s.byRun = map[string]*sequence{}
	}
	if s.byRun[name] == nil {
		s.byRun[name] = &sequence{first: index}
		s.all = append(s.all, s.byRun[name])
	}
	return s.byRun[name]
}

// mergeInto returns the run of all the files, of which merger has had the whole runs.
func (s *sequences) mergeInto(merger *run.Merger, paths []string, newInspector func() Inspector) (*run.Run, error) {
	if len(s.all) == 1 && !s.hasOthers {
		return s.all[0].Run(), nil
	}
	inspect := inspectorOf(newInspector)
	for _, periods := range s.all {
		p := periods.Run()
		inspect(periods.first, p)
		if err := merger.Add(p); err != nil {
			return nil, fmt.Errorf("%s: %w", paths[periods.first], err)
		}
	}
	return merger.Run()
}

func inspectorOf(newInspector func() Inspector) Inspector {
	if newInspector == nil {
		return func(int, *run.Run) {}
	}
	return newInspector()
}
