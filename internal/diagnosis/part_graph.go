package diagnosis

import "time"

// A step whose syncs must stay, as a solver's or a matcher's do, often has most of its launches in a
// model that has none. PyTorch can replay such a part alone, and its share of the backward pass with it.

// partFindings returns that edit, if the step has such a part.
func (a *analysis) partFindings(step *stepLines, group *idleGroup, found clues) []Finding {
	if !found["library=torch"] {
		return nil
	}
	isInTheWay := func(line *lineSums) bool { return len(line.syncs.keys) > 0 || line.forward < line.launches }
	part := longestCapturable(&step.functions, isInTheWay)
	if part.launches == 0 {
		return nil
	}
	// The program's own lines are easier to change. Where a package is installed changes no figure.
	own := longestCapturable(&step.functions, func(line *lineSums) bool { return isInTheWay(line) || line.isInstalled })
	if 100*own.launches > graphShare*part.launches {
		part.lines = own.lines
	}
	share := func(whole time.Duration) time.Duration {
		return Fraction(whole, time.Duration(part.launches), time.Duration(step.forward))
	}
	part.launches, part.idle = part.launches+int64(share(time.Duration(step.backward.launches))), part.idle+share(step.backward.idle)
	f := a.graphFinding(part, group, found.with("step", "part"))
	f.Time, f.Inside, f.isOfPart = part.idle, nil, true
	return []Finding{f}
}
