package diagnosis

import (
	"slices"
	"strconv"
	"strings"

	"gpublame/internal/diagnosis/sites"
)

// A compiler that cannot trace a line cuts the function there, and names the rest after that
// line. Each piece is then entered through the compiler's guards and wrappers.

// noteBreaks needs a sample of the part that the verdict is about.
func (a *analysis) noteBreaks(s *sample) {
	for _, frame := range s.stack {
		// Looking up the traits of every native function would take most of a report's time.
		if !frame.IsPython() {
			continue
		}
		if mark := a.traits.of(frame.Function).resumes; mark != nil {
			line, _ := strconv.ParseInt(mark[3], 10, 64)
			a.breaks.add(sites.Site{Function: strings.TrimPrefix(mark[1]+mark[2], "."), File: frame.File, Line: line}, s.idle+s.gpuTime)
		}
	}
}

func (a *analysis) isAtBreak(site sites.Site) bool {
	return slices.ContainsFunc(a.breaks.keys, func(other sites.Site) bool { return other.File == site.File && other.Line == site.Line })
}

// isBetweenPieces reports whether a sample is in the compiler's own code, on its way to a piece.
func (a *analysis) isBetweenPieces(s *sample) bool {
	if len(a.breaks.keys) == 0 || s.call != "" || len(s.operators) > 0 {
		return false
	}
	for _, frame := range s.stack {
		if found := a.traits.of(frame.Function); found.isPiece || found.entersPiece {
			return !found.isPiece
		}
	}
	return false
}

// breakFinding takes the waits at the breaks too, since a branch on a tensor is both.
func (a *analysis) breakFinding(group *idleGroup) Finding {
	f := a.idleFinding(patternGraphBreak, group, group.clues)
	f.Places = nil
	for _, site := range a.breaks.top(mostPlaces) {
		f.Places = append(f.Places, a.place(site, f.Time))
	}
	for _, line := range a.waits.lines.values {
		if a.isAtBreak(line.site) {
			f.Saves += a.saves(line)
			f.Fixes = []string{a.adviceOnIdle(line.mainWay().clues, patternGraphBreak).fix}
		}
	}
	return f
}
