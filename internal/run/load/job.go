package load

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"gpublame/attribution/collective"
	"gpublame/attribution/loops"
	"gpublame/internal/present/screen"
	"gpublame/internal/run/source"
	"gpublame/internal/run/window"
)

// Job is the recordings of one job: a single one, or one for each rank or host.
type Job struct {
	Paths   []string
	offsets []int64
	choice  window.Choice
	common  *loops.Span // the time that all files cover, if some have collectives outside it
	// Notes tell of the files that were left out, and of clocks that are not known well.
	Notes []string
	// Learnt is the kernels that are collectives though no table says so. Of a single file they are not known.
	Learnt []string
}

// OpenJob reads several files once, to put them on one clock by the ends of their collectives.
func OpenJob(paths []string) (*Job, error) {
	if len(paths) == 1 {
		return &Job{Paths: paths, offsets: []int64{0}}, nil
	}
	files, problems := make([]*jobFile, len(paths)), make([]error, len(paths))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), mostReaders))
	for i, path := range paths {
		readers.Go(func() error {
			files[i], problems[i] = readJobFile(path)
			return nil
		})
	}
	problems = slices.DeleteFunc(append(problems, readers.Wait()), func(err error) bool { return err == nil })
	if len(problems) > 0 {
		return nil, errors.Join(problems[:min(len(problems), mostNamed)]...)
	}
	j := new(Job)
	files = j.withoutEarlierJobs(files)
	slices.SortStableFunc(files, func(a, b *jobFile) int { return slices.Compare(a.ranks, b.ranks) })
	if err := j.checkRanks(files); err != nil {
		return nil, err
	}
	j.align(files)
	j.common = commonTime(files, j.offsets)
	return j, nil
}

// checkRegular is there because opening a pipe could block.
func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file, and a recording may have to be read more than once", path)
	}
	return err
}

func (j *Job) withoutEarlierJobs(files []*jobFile) []*jobFile {
	newest := slices.MaxFunc(files, func(a, b *jobFile) int { return cmp.Compare(a.StartUnixNs, b.StartUnixNs) })
	return slices.DeleteFunc(files, func(f *jobFile) bool {
		isEarlier := f.StartUnixNs+f.End-f.Start < newest.StartUnixNs
		if isEarlier {
			j.Notes = append(j.Notes, fmt.Sprintf("%s ends before %s begins, so it is of another job, and is left out.", f.path, newest.path))
		}
		return isEarlier
	})
}

func (j *Job) checkRanks(files []*jobFile) error {
	in, size := map[int]string{}, 0
	for _, f := range files {
		size = max(size, int(f.JobSize))
		for _, number := range f.ranks {
			if other := in[number]; other != "" && other != f.path {
				return fmt.Errorf("%s and %s both have rank %d, so they are not of one job", other, f.path, number)
			}
			in[number], size = f.path, max(size, number+1)
		}
	}
	for number := 0; number < size; number++ {
		if in[number] == "" {
			j.Notes = append(j.Notes, fmt.Sprintf("There is no file of %s, the first of which is rank %d. Such a rank is taken never to hold the others up.",
				screen.Count(int64(size-len(in)), "rank"), number))
			break
		}
	}
	return nil
}

func (j *Job) align(files []*jobFile) {
	var members []collective.Member
	first := make([]int, len(files))
	for i, f := range files {
		first[i], members = len(members), append(members, f.members(i+1)...)
	}
	matched := collective.Match(members)
	if j.Learnt = matched.Learnt; len(matched.Meetings) == 0 && len(files) > 1 {
		j.Notes = append(j.Notes, "No collective joins these files, so they are aligned only by their hosts' wall clocks.")
	}
	least := slices.Min(matched.Offsets)
	for i, f := range files {
		j.Paths, j.offsets = append(j.Paths, f.path), append(j.offsets, matched.Offsets[first[i]]-least)
	}
}

// Name stands for the files in messages.
func (j *Job) Name() string {
	if len(j.Paths) == 1 {
		return j.Paths[0]
	}
	return screen.Count(int64(len(j.Paths)), "recording")
}

// ReadOnce hands the events of all the files to use, as those of one run. If that takes long,
// a terminal on stderr shows how far it has come.
func (j *Job) ReadOnce(doing string, use func(source.Source) error) error {
	return withProgress(j.Paths, doing+" "+j.Name(), func(files []io.Reader) error { return j.join(files, use) })
}

func (j *Job) join(files []io.Reader, use func(source.Source) error) error {
	parts := make([]source.Part, len(files))
	for i, file := range files {
		var err error
		if parts[i], err = j.open(i, file); err != nil {
			return err
		}
	}
	if len(parts) > 1 {
		return use(j.choice.Apply(source.Join(parts)))
	}
	if err := use(j.choice.Apply(parts[0].Source)); err != nil {
		return fmt.Errorf("%s: %w", j.Paths[0], err)
	}
	return nil
}

func (j *Job) open(index int, file io.Reader) (source.Part, error) {
	chunks, err := source.Open(bufio.NewReader(file))
	if err != nil {
		return source.Part{}, fmt.Errorf("%s: %w", j.Paths[index], err)
	}
	return source.Part{Source: chunks, Name: j.Paths[index], Offset: j.offsets[index]}, nil
}

// Read is ReadOnce for files that will be read again.
func (j *Job) Read(doing string, use func(source.Source) error) error {
	if err := checkRegular(j.Paths[0]); err != nil {
		return err
	}
	return j.ReadOnce(doing, use)
}
