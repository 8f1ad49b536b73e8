package load

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gpublame/attribution/collective"
	"gpublame/attribution/loops"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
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
	Notes   []string
	leftOut []string // the first of those
	// Learnt is the kernels that are collectives though no table says so. Of a single file they are not known.
	Learnt []string
}

// OpenJob reads several files once, to put them on one clock by the ends of their collectives.
func OpenJob(paths []string) (*Job, error) {
	if len(paths) == 1 {
		return &Job{Paths: paths, offsets: []int64{0}}, nil
	}
	var files []*jobFile
	var unfit unfitFiles
	read := func(index int) (*jobFile, error) { return readJobFile(paths[index]) }
	readInOrder(paths, func() func(int) (*jobFile, error) { return read }, func(_ int, file *jobFile, err error) {
		if unfit.add(err); err == nil {
			files = append(files, file)
		}
	})
	if err := unfit.err(len(paths)); err != nil {
		return nil, err
	}
	j := &Job{Notes: unfit.notes()}
	files = j.withoutOtherJobs(files)
	j.leftOut = j.Notes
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

func (j *Job) withoutOtherJobs(files []*jobFile) (kept []*jobFile) {
	var facts []run.JobFile
	for i, f := range files {
		start := time.Unix(0, f.StartUnixNs)
		facts = append(facts, run.JobFile{Start: start, End: start.Add(time.Duration(f.End - f.Start)), Size: int(f.JobSize), Ranks: f.ranks, Logs: f.members(i + 1)})
	}
	var others []string
	for i, belonging := range run.BelongingOf(facts) {
		if belonging == run.InJob {
			kept = append(kept, files[i])
		} else {
			others = append(others, files[i].path)
		}
	}
	if others != nil {
		j.Notes = append(j.Notes, fmt.Sprintf("Left out, as of another job or cycle than %s: %s.", kept[0].path, firstOf(others[0], len(others))))
	}
	return kept
}

// firstOf stands for so many things.
func firstOf(first string, count int) string {
	if count == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, count-1)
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
			missing := firstOf(fmt.Sprint("rank ", number), size-len(in))
			j.Notes = append(j.Notes, "There is no file of "+missing+". Such a rank is taken never to hold the others up.")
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
