package load

import (
	"os"
	"runtime"
	"runtime/debug"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
)

// More readers than this would only wait for the one merger.
const mostReaders = 8

// With so many files, the ranks' logs fill the heap, and it is worth collecting garbage sooner.
const manyFiles = 512

// Inspector sees each of several runs, with the indexes of its paths, before it is merged.
type Inspector func(indexes []int, r *run.Run)

// All is One for one file. Several are read in parallel, a few at a time, and
// merged in order by a run.Merger; the periods of one run, and the cycles of a traced process, count as one file. Each
// goroutine that reads has its own Inspector, if newInspector is not nil. The error
// names the files that are unfit.
func All(paths []string, policy attribution.Policy, newInspector func() Inspector) (*File, error) {
	if len(paths) == 1 {
		return One(paths[0], policy)
	}
	if len(paths) >= manyFiles {
		debug.SetGCPercent(60)
	}
	bar := screen.StartBar(os.Stderr, "merging "+screen.Count(int64(len(paths)), "file"), int64(len(paths)))
	defer bar.Finish()
	all := gathering{paths: paths, inspect: inspectorOf(newInspector), byRun: map[string]*sequence{}}
	var unfit unfitFiles
	readInOrder(paths, func() func(int) (*File, error) {
		inspect := inspectorOf(newInspector)
		return func(index int) (*File, error) {
			file, err := quietly(paths[index], policy)
			if err == nil && file.isWhole() {
				inspect([]int{index}, file.Run)
			}
			return file, err
		}
	}, func(index int, file *File, err error) {
		if err == nil && unfit.problems == nil {
			err = all.add(index, file)
		}
		unfit.add(err)
		bar.Add(1)
	})
	if err := unfit.err(len(paths)); err != nil {
		return nil, err
	}
	merged, err := all.finish()
	if err != nil {
		return nil, err
	}
	for _, note := range unfit.notes() {
		merged.Notices.Note(event.Remark, note)
	}
	return &File{Run: merged}, nil
}

func inspectorOf(newInspector func() Inspector) Inspector {
	if newInspector == nil {
		return func([]int, *run.Run) {}
	}
	return newInspector()
}

// readInOrder reads a few files at a time, with a reader for each goroutine, and has them taken in their order.
func readInOrder[T any](paths []string, newReader func() func(index int) (T, error), take func(index int, file T, err error)) {
	type result struct {
		file T
		err  error
	}
	// Each reader takes every nth file, so that none gets far ahead.
	lanes := make([]chan result, min(runtime.GOMAXPROCS(0), mostReaders))
	for lane := range lanes {
		lanes[lane] = make(chan result)
		go func() {
			read := newReader()
			for i := lane; i < len(paths); i += len(lanes) {
				file, err := read(i)
				lanes[lane] <- result{file, err}
			}
		}()
	}
	for i := range paths {
		next := <-lanes[i%len(lanes)]
		take(i, next.file, next.err)
	}
}
