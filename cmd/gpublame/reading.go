package main

import (
	"fmt"
	"slices"
	"sync/atomic"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/run/load"
	"gpublame/internal/run/window"
)

// analyzed is a file and its report.
type analyzed struct {
	file   *load.File
	report *diagnosis.Report
}

// reading is how to read some files.
type reading struct {
	policy   attribution.Policy
	choice   window.Choice
	mine     []string
	by       string
	base     string // the run to compare with
	wantsJob bool   // a file is not meant to be read without those of its peers
}

// inputs takes a folder's recordings, where a choice needs those.
func (how reading) inputs(arguments []string) ([]string, error) {
	if how.choice.IsSet() {
		paths, err := recordingsOf(arguments)
		if err != nil {
			err = fmt.Errorf("--%s: %w", how.choice.Flags()[0][0], err)
		}
		return paths, err
	}
	return inputsOf(arguments)
}

func (how reading) load(paths []string, newInspector func() load.Inspector) (*load.File, error) {
	if how.choice.IsSet() {
		return load.Chosen(paths, how.policy, how.choice)
	}
	return load.All(paths, how.policy, newInspector)
}

func (how reading) analyze(paths ...string) (analyzed, error) {
	ranks, filesOf := make([][]diagnosis.RankSums, len(paths)), make([][]int, len(paths))
	var runs, coordinators atomic.Int64
	file, err := how.load(paths, func() load.Inspector {
		reader := diagnosis.NewRankReader(how.mine)
		return func(indexes []int, r *run.Run) {
			ranks[indexes[0]], filesOf[indexes[0]] = reader.Read(r), indexes
			if runs.Add(1); len(ranks[indexes[0]]) == 0 && (r.JobSize > 1 || !r.UsedCUDA) && !diagnosis.IsCutShort(r.Notices) {
				coordinators.Add(1)
			}
		}
	})
	// Which files are another job's is known only once all have been merged.
	if kept := ofLatestJob(paths, ranks, filesOf); err == nil && len(kept) < len(paths) {
		paths = kept
		file, err = how.load(paths, nil)
	}
	if err != nil {
		return analyzed{}, err
	}
	r := diagnosis.Analyze(file.Run, diagnosis.Options{
		Mine: how.mine, By: how.by, IsCompared: how.base != "", Ranks: slices.Concat(ranks...),
		Path: paths[0], MergedWith: paths[1:], Chosen: how.choice.Flags(), IsRecording: file.IsRecording,
		// Many jobs trace only one rank.
		IsWholeJob: runs.Load() > 1 || how.wantsJob && len(paths) == 1 && !file.Notices.Has(event.FromTrace), Coordinators: int(coordinators.Load()),
	})
	return analyzed{file, r}, nil
}

// ofLatestJob takes the ranks of each run, and the indexes of its paths.
func ofLatestJob(paths []string, ranks [][]diagnosis.RankSums, filesOf [][]int) []string {
	kept, areOthers := slices.Clone(paths), diagnosis.OfOtherJobs(slices.Concat(ranks...))
	for i, own := range ranks {
		isKept := len(own) == 0 || slices.Contains(areOthers[:len(own)], false)
		if areOthers = areOthers[len(own):]; !isKept {
			for _, index := range filesOf[i] {
				kept[index] = ""
			}
		}
	}
	return slices.DeleteFunc(kept, func(path string) bool { return path == "" })
}
