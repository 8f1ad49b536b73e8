package diagnosis

import (
	"time"

	"gpublame/internal/diagnosis/sites"
)

const mostIdlePlaces = 3

func (a *analysis) idleCauses() []IdleCause {
	causes := []IdleCause{}
	for i, idle := range a.idle.causes.values {
		if key := a.idle.causes.keys[i]; *idle > 0 {
			causes = append(causes, IdleCause{Site: key.function, Pattern: key.pattern, Title: idleTitle(a.adviceOnIdle(nil, key.pattern)), Idle: a.gpus.mean(*idle)})
		}
	}
	sortBy(causes, func(c IdleCause) time.Duration { return c.Idle })
	return causes
}

func (a *analysis) idleFindings() (findings []Finding) {
	a.addOverlapped()
	for i, group := range a.idle.groups.values {
		switch pattern := a.idle.groups.keys[i].pattern; {
		case !a.reaches(a.gpus.mean(group.idle+group.work), worthFixing):
		case pattern == patternLaunches:
			findings = append(findings, a.smallLaunchFindings(group)...)
		case pattern == patternGraphBreak:
			findings = append(findings, a.breakFinding(group))
		case isShort(group.idle, group.gaps):
			findings = append(findings, a.idleFinding(pattern, group, group.clues.with("gaps", "short")))
		default:
			findings = append(findings, a.idleFinding(pattern, group, group.clues))
		}
	}
	return findings
}

func (a *analysis) idleFinding(pattern string, group *idleGroup, found clues) Finding {
	f := Finding{
		Kind: Idle, Cause: pattern, Saves: a.gpus.mean(group.idle+group.work) + group.overlapped, UpTo: true, removable: propertiesOf(pattern).removable,
		Time: group.idle, Count: group.gaps, Counted: "gap",
		Inside: append(functionShares(&group.deeper), namedShares(&group.inside, mostShares)...), Meanwhile: functionShares(&group.meanwhile),
	}
	sortBy(f.Inside, func(s Share) time.Duration { return s.Time })
	f.Inside = f.Inside[:min(len(f.Inside), mostShares)]
	f.Places = a.largestPlaces(&group.lines)
	if f.Workers, f.BusyWorkers = a.workersIn(f.Meanwhile); 2*f.BusyWorkers < f.Workers {
		found = found.with("workers", "idle")
	}
	advice := a.adviceOnIdle(found, pattern)
	if f.Title, f.Fixes = idleTitle(advice), []string{advice.fix}; advice.hasNoEstimate {
		f.Saves = 0
	}
	f.noteEdit(advice, f.Places[0])
	if pattern == patternCopy {
		f.noteCopies(f.Places[0])
	}
	return f
}

func (a *analysis) adviceOnIdle(found clues, pattern string) advice {
	return a.advice.find(found.and(a.idleClues(pattern)))
}

func idleTitle(of advice) string { return "GPU idle, " + of.why }

// largestPlaces leaves out those that are small beside the first.
func (a *analysis) largestPlaces(lines *tally[sites.Site]) (places []Place) {
	for _, line := range lines.top(mostIdlePlaces) {
		if len(places) == 0 || lines.find(line) >= places[0].Time/20 {
			places = append(places, a.place(line, lines.find(line)))
		}
	}
	return places
}

// place is a line of a finding, with its text and the user's own line that led there.
func (a *analysis) place(site sites.Site, spent time.Duration) Place {
	return Place{Site: site, Source: a.sources.line(site), CalledFrom: a.ownLines.find(site).Site, Time: spent}
}
