package load

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"gpublame/attribution"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
)

const (
	// More readers than this would only wait for the one merger.
	mostReaders = 8
	mostNamed   = 10 // bad files
)

// Inspector sees each of several runs, by the index of its path, before it is merged.
type Inspector func(index int, r *run.Run)

// All is One for one file. Several are read in parallel, a few at a time, and
// merged in order by a run.Merger; the periods of one run, and the cycles of a traced process, count as one file. Each
// goroutine that reads has its own Inspector, if newInspector is not nil. The error
// names the files that are unfit.
func All(paths []string, policy attribution.Policy, newInspector func() Inspector) (*File, error) {
	if len(paths) == 1 {
		return One(paths[0], policy)
	}
	type loaded struct {
		file *File
		err  error
	}
	// Each reader takes every nth file, so that none gets far ahead.
	lanes := make([]chan loaded, min(runtime.GOMAXPROCS(0), mostReaders))
	var readers errgroup.Group
	for lane := range lanes {
		lanes[lane] = make(chan loaded)
		readers.Go(func() error {
			inspect := inspectorOf(newInspector)
			for i := lane; i < len(paths); i += len(lanes) {
				file, err := quietly(paths[i], policy)
				if err == nil && file.Period.Run == "" && file.tracedProcess == "" {
					inspect(i, file.Run)
				}
				lanes[lane] <- loaded{file, err}
			}
			return nil
		})
	}

	bar := screen.StartBar(os.Stderr, "merging "+screen.Count(int64(len(paths)), "file"), int64(len(paths)))
	defer bar.Finish()
	var merger run.Merger
	var runs sequences
	var problems []error
	inspect := inspectorOf(newInspector)
	traces := cycles{take: func(first int, r *run.Run) {
		inspect(first, r)
		if err := merger.Add(r); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", paths[first], err))
		}
	}}
	for i, path := range paths {
		next := <-lanes[i%len(lanes)]
		if next.err != nil {
			problems = append(problems, next.err)
		} else if len(problems) == 0 && next.file.tracedProcess != "" {
			runs.hasOthers = true
			traces.add(i, next.file)
		} else if len(problems) == 0 {
			traces.finish()
			add := merger.Add
			if name := next.file.Period.Run; name != "" {
				add = runs.of(name, i).Add
			} else {
				runs.hasOthers = true
			}
			if err := add(next.file.Run); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", path, err))
			}
		}
		bar.Add(1)
	}
	if len(problems) == 0 && traces.first == 0 && traces.count == len(paths) && len(paths) > 0 {
		return &File{Run: traces.sum()}, readers.Wait()
	}
	if len(problems) == 0 {
		traces.finish()
	}
	if more := len(problems) - mostNamed; more > 0 {
		problems = append(problems[:mostNamed], fmt.Errorf("and %d more files", more))
	}
	if err := errors.Join(append(problems, readers.Wait())...); err != nil {
		return nil, err
	}
	merged, err := runs.mergeInto(&merger, paths, newInspector)
	return &File{Run: merged}, err
}
