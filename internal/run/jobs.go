package run

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution/collective"
)

// This file tells the files of one job from those that other jobs left beside them.

// Up to this, a gap between two files of one job size is put down to their hosts' clocks, with no more evidence.
const usualSkew = time.Minute

// JobFile is what tells the job of a file. Its times are on its own host's clock.
type JobFile struct {
	Start, End time.Time
	Size       int // of its job, or 0
	Ranks      []int
	Logs       []collective.Member
}

// Belonging is how a file stands to the latest job.
type Belonging uint8

// The belongings.
const (
	InJob        Belonging = iota
	Repeat                 // an earlier run of one of its ranks
	SeemsEarlier           // only the clocks say that it is another job's
	OfOtherJob
)

// BelongingOf goes by the sizes of the files' jobs, then by their times. Hosts' clocks can be any way
// apart, so files that seem earlier still belong if their collectives end together with the others'.
func BelongingOf(files []JobFile) []Belonging {
	if len(files) == 0 {
		return nil
	}
	newest, latestStart := newestOfJob(files), map[int]time.Time{}
	hasOtherSize := func(f *JobFile) bool { return f.Size != 0 && newest.Size != 0 && f.Size != newest.Size }
	for i := range files {
		for _, rank := range files[i].Ranks {
			if !hasOtherSize(&files[i]) && files[i].Start.After(latestStart[rank]) {
				latestStart[rank] = files[i].Start
			}
		}
	}
	all := make([]Belonging, len(files))
	var current []collective.Member
	for i := range files {
		switch f := &files[i]; {
		case hasOtherSize(f):
			all[i] = OfOtherJob
		case slices.ContainsFunc(f.Ranks, func(rank int) bool { return f.End.Before(latestStart[rank]) }):
			if all[i] = Repeat; f.Size != newest.Size {
				all[i] = SeemsEarlier
			}
		case f.End.Before(newest.Start):
			all[i] = undecided
		default:
			current = append(current, f.Logs...)
		}
	}
	decide(files, all, newest, current)
	// A repeat is of a rank that is compared.
	isKept := map[int]bool{}
	for i := range files {
		for _, rank := range files[i].Ranks {
			isKept[rank] = isKept[rank] || all[i] == InJob
		}
	}
	for i := range files {
		if all[i] == Repeat && !slices.ContainsFunc(files[i].Ranks, func(rank int) bool { return isKept[rank] }) {
			all[i] = SeemsEarlier
		}
	}
	return all
}

// undecided is for a file that ends before the newest begins, and is the latest of its ranks.
const undecided = OfOtherJob + 1

// newestOfJob passes over a stray rank, whose job has no other in these files.
func newestOfJob(files []JobFile) JobFile {
	ranks := map[int]int{0: 2} // by size, as far as two; files that give none may be of any job
	for _, f := range files {
		ranks[f.Size] = min(ranks[f.Size]+len(f.Ranks), 2)
	}
	return slices.MaxFunc(files, func(a, b JobFile) int {
		return cmp.Or(cmp.Compare(ranks[a.Size]/2, ranks[b.Size]/2), a.Start.Compare(b.Start))
	})
}

func decide(files []JobFile, all []Belonging, newest JobFile, current []collective.Member) {
	hasCollectives := func(logs []collective.Member) bool {
		return slices.ContainsFunc(logs, func(m collective.Member) bool { return !m.Known.IsZero() })
	}
	var doubtful []collective.Member
	var fileOf []int
	for i, f := range files {
		if all[i] != undecided {
			continue
		}
		isFar := newest.Start.Sub(f.End) > usualSkew
		isOnSameClock := len(f.Logs) > 0 && slices.ContainsFunc(current, func(m collective.Member) bool { return m.SharesHost(f.Logs[0].Log) })
		switch {
		case !isFar && !isOnSameClock && f.Size != 0 && f.Size == newest.Size:
			all[i] = InJob
			continue
		case isFar && hasCollectives(f.Logs) && hasCollectives(current):
			all[i] = OfOtherJob
		default:
			all[i] = SeemsEarlier
		}
		if !isOnSameClock {
			doubtful, fileOf = append(doubtful, f.Logs...), append(fileOf, slices.Repeat([]int{i}, len(f.Logs))...)
		}
	}
	for n, meets := range collective.EndTogether(current, doubtful) {
		if !meets {
			continue
		}
		// The other ranks of its host may meet only each other.
		met := &files[fileOf[n]]
		for _, i := range fileOf {
			if !files[i].Start.After(met.End) && !met.Start.After(files[i].End) {
				all[i] = InJob
			}
		}
	}
}
