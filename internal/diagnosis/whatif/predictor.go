package whatif

import (
	"fmt"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/present/screen"
	"gpublame/internal/run/source"
)

// predictor replays a run under one change of speeds.
type predictor struct {
	*recorded
	change          attribution.Change
	dependencyBytes int
	spansRanks      bool
}

// saving is run time. Of it, sameEdit is what the report's findings count beside the waits.
type saving struct{ total, sameEdit time.Duration }

// saved returns what the change saves, together with each removal.
func (p *predictor) saved(removals []stackSet) ([]saving, error) {
	change := p.change
	for _, stacks := range removals {
		change.Removals = append(change.Removals, stacks)
	}
	all, err := p.replay(change)
	var saved []saving
	for i, ns := range all {
		gain := time.Duration(ns)
		total := max(gain, p.report.SavesWithout(p.curedLines(removals[i]), gain))
		saved = append(saved, saving{total, total - gain})
	}
	return saved, err
}

func (p *predictor) replay(change attribution.Change) ([]int64, error) {
	if p.dependencies.AreWhole() {
		return p.dependencies.Saved(change.Removals), nil
	}
	model := attribution.NewWhatIf(change)
	// Ranks can be tied together only in memory.
	if p.spansRanks {
		p.dependencyBytes = max(p.dependencyBytes, mostJobBytes)
	}
	p.keepAnew(p.dependencyBytes)
	err := p.job.ReadParts("replaying", func(reader source.Source) error {
		var catalog event.Catalog
		model.BeginPart(&catalog, p.learnt(), p.dependencies)
		for chunk := range reader.Chunks {
			catalog.Append(&chunk.Catalog)
			model.Add(&chunk.Events)
		}
		_, err := reader.Result()
		return err
	})
	if err != nil {
		return nil, err
	}
	saved := model.Finish()
	if p.spansRanks && !p.dependencies.AreWhole() {
		return nil, fmt.Errorf("%s: the job is too long to follow from rank to rank in %s; record a window of fewer steps", p.job.Name(), screen.Bytes(mostJobBytes))
	}
	return saved, nil
}
