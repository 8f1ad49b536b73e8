package diagnosis

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// A compiler that cannot trace a line cuts the function there, and names the rest after that
// line. Each piece is then entered through the compiler's guards and wrappers.

type breakSums struct {
	launches table[sites.Site, tally[launchPoint]] // how often, after each break
	// Lines that call a function with a break. They are cut too, until that one is mended.
	callers table[fileLine, bool]
}

type fileLine struct {
	file string
	line int64
}

// launchPoint is one launch of a piece, wherever the piece is called from.
type launchPoint struct {
	lines int64 // a hash of those in the piece
	work  string
}

// noteBreaks needs a sample of the part that the verdict is about.
func (a *analysis) noteBreaks(s *sample) {
	point, inner := launchPoint{work: s.work}, fileLine{}
	for _, frame := range s.stack {
		// Looking up the traits of every native function would take most of a report's time.
		if !frame.IsPython() {
			continue
		}
		if at := (fileLine{frame.File, frame.Line}); inner.line != 0 && at != inner {
			*a.breaks.callers.at(at) = true
		}
		if mark := a.traits.of(frame.Function).resumes; mark != nil {
			line, _ := strconv.ParseInt(mark[3], 10, 64)
			site := sites.Site{Function: strings.TrimPrefix(mark[1]+mark[2], "."), File: frame.File, Line: line}
			a.breaks.launches.at(site).add(point, time.Duration(s.Launches))
			inner = fileLine{frame.File, line}
		}
		point.lines = point.lines*8191 + frame.Line
	}
}

func (a *analysis) isAtBreak(site sites.Site) bool {
	return slices.ContainsFunc(a.breaks.launches.keys, func(other sites.Site) bool { return other.File == site.File && other.Line == site.Line })
}

// isBetweenPieces reports whether a sample is in the compiler's own code, on its way to a piece.
func (a *analysis) isBetweenPieces(s *sample) bool {
	if len(a.breaks.launches.keys) == 0 || s.call != "" || len(s.operators) > 0 {
		return false
	}
	for _, frame := range s.stack {
		if found := a.traits.of(frame.Function); found.isPiece || found.entersPiece {
			return !found.isPiece
		}
	}
	return false
}

// passes returns how often the run came by any break, and by each of those that are to be mended.
func (b *breakSums) passes() (all time.Duration, causes tally[sites.Site]) {
	var callers tally[sites.Site]
	for i, site := range b.launches.keys {
		launches := b.launches.values[i]
		count := max(launches.find(launches.largest()), 1)
		all += count
		if b.callers.find(fileLine{site.File, site.Line}) {
			callers.add(site, count)
		} else {
			causes.add(site, count)
		}
	}
	if len(causes.keys) == 0 {
		return all, callers
	}
	return all, causes
}

// breakFinding takes the waits at the breaks too, since a branch on a tensor is both.
func (a *analysis) breakFinding(group *idleGroup) Finding {
	f := a.idleFinding(patternGraphBreak, group, group.clues)
	passes, causes := a.breaks.passes()
	// Each step keeps one piece.
	f.Places, f.Saves = nil, Fraction(f.Saves, passes, passes+time.Duration(a.steps)*a.lanes)
	for _, site := range causes.top(mostPlaces) {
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
