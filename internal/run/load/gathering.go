package load

import (
	"fmt"

	"gpublame/internal/run"
)

// gathering merges files, once it has added up the periods of each run and the cycles of each traced process.
type gathering struct {
	paths   []string
	inspect Inspector

	traced  cycles
	periods []*sequence
	byRun   map[string]*sequence

	merger run.Merger
	merged int
}

// sequence is the periods of one run.
type sequence struct {
	run.Sequence
	indexes []int // of its files
}

// isWhole is false for a file that may be one of several of its run. A gathering inspects only their sum.
func (f *File) isWhole() bool { return f.Period.Run == "" && f.tracedProcess == "" }

func (g *gathering) add(index int, file *File) error {
	if !g.traced.goesOnIn(file) {
		if err := g.mergeTraced(); err != nil {
			return err
		}
	}
	switch name := file.Period.Run; {
	case file.isWhole():
		return g.merge(index, file.Run)
	case name == "":
		g.traced.add(index, file)
		return nil
	case g.byRun[name] == nil:
		g.byRun[name] = new(sequence)
		g.periods = append(g.periods, g.byRun[name])
	}
	periods := g.byRun[file.Period.Run]
	periods.indexes = append(periods.indexes, index)
	return g.named(index, periods.Add(file.Run))
}

func (g *gathering) mergeTraced() error {
	if g.traced.latest == nil {
		return nil
	}
	indexes := g.traced.indexes
	return g.mergeSum(indexes, g.traced.sum())
}

func (g *gathering) mergeSum(indexes []int, sum *run.Run) error {
	g.inspect(indexes, sum)
	return g.merge(indexes[0], sum)
}

func (g *gathering) merge(index int, r *run.Run) error {
	g.merged++
	return g.named(index, g.merger.Add(r))
}

func (g *gathering) named(index int, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", g.paths[index], err)
	}
	return nil
}

// finish merges nothing if all the files are of one run.
func (g *gathering) finish() (*run.Run, error) {
	switch isTraced := g.traced.latest != nil; {
	case g.merged == 0 && isTraced && len(g.periods) == 0:
		return g.traced.sum(), nil
	case g.merged == 0 && !isTraced && len(g.periods) == 1:
		return g.periods[0].Run(), nil
	}
	if err := g.mergeTraced(); err != nil {
		return nil, err
	}
	for _, periods := range g.periods {
		if err := g.mergeSum(periods.indexes, periods.Run()); err != nil {
			return nil, err
		}
	}
	return g.merger.Run()
}
