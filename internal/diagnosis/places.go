package diagnosis

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// This file chooses the lines that time is shown at.

const mostPlaces = 3

// place is a line of a finding, with its text and the user's own line that led there.
func (a *analysis) place(site sites.Site, spent time.Duration) Place {
	return Place{Site: site, Source: a.sources.line(site), CalledFrom: a.callerOf(site), Time: spent}
}

// topPlaces returns those with the most time.
func (a *analysis) topPlaces(lines *tally[sites.Site]) []Place {
	places := []Place{}
	for _, line := range lines.top(mostPlaces) {
		places = append(places, a.place(line, lines.find(line)))
	}
	return places
}

// largestPlaces leaves out those that are small beside the first.
func (a *analysis) largestPlaces(lines *tally[sites.Site]) []Place {
	places := a.topPlaces(lines)
	return slices.DeleteFunc(places, func(p Place) bool { return p.Time < places[0].Time/20 })
}

func isProgramsOwn(f sites.Frame) bool { return f.IsUsers() && f.File != "" && !f.IsInstalled }

// noteCaller keeps the user's own line that leads to a line which says too little: one of an installed
// package, or a wait in a small helper. It takes the index of the line's frame.
func (a *analysis) noteCaller(s *sample, line sites.Site, at int, weight time.Duration) {
	if at < 0 || !s.stack[at].IsInstalled && (s.wait+s.gain == 0 || !a.launches.isSmallHelper(s.stack[at])) {
		return
	}
	var caller sites.Site
	for _, frame := range s.stack[at+1:] {
		if !isProgramsOwn(frame) {
			continue
		}
		if s.stack[at].IsInstalled || !a.launches.isSmallHelper(frame) {
			caller = frame.Where()
			break
		}
		caller = cmp.Or(caller, frame.Where())
	}
	a.calledFrom.at(line).add(caller, weight)
}

func (a *analysis) callerOf(line sites.Site) sites.Site {
	callers := a.calledFrom.find(line)
	return callers.largest()
}

// shownLine returns shownFrame, and its line if that is the user's.
func (a *analysis) shownLine(s *sample, pattern string, explained int) (line sites.Site, at int) {
	at = a.shownFrame(s.stack, pattern, explained, true)
	if at >= 0 && s.stack[at].IsUsers() {
		return s.stack[at].Where(), at
	}
	return s.site, at
}

// shownFrame returns the index of the frame that idle time is shown at, or -1.
// For plain host code that is the outermost function that launches nothing, so
// that a busy function and all that it calls are one finding.
func (a *analysis) shownFrame(stack sites.Stack, pattern string, explained int, heedsMine bool) int {
	at := stack[explained:].Choose(heedsMine)
	if at < 0 {
		return -1
	}
	at += explained
	if pattern != patternCode {
		return at
	}
	found := at
	for i := at; i < len(stack); i++ {
		if !stack[i].IsLike(stack[at].Function, heedsMine) {
			continue
		}
		if a.launches.isCaller(stack[i]) {
			return found
		}
		found = i
	}
	return at
}

// Cython's symbols are too long to read, and every PyTorch module is called through these.
func isPlumbing(name string) bool {
	method := name[strings.LastIndexByte(name, '.')+1:]
	return strings.HasPrefix(name, "__pyx_") || method == "_call_impl" || method == "_wrapped_call_impl"
}

// calleeOf names what the frame at an index had called, if that is known.
func calleeOf(s *sample, at int) string {
	if s.Leaf.Kind == event.LaunchLatency {
		return "launch latency"
	}
	if s.Leaf.Kind == event.Unsampled {
		return ""
	}
	if operator := outermost(s.operators); operator != "" {
		return operator
	}
	callees := s.stack[:max(at, 0)]
	for _, frame := range slices.Backward(callees) {
		if s.call == "" && frame.HasName() && !isPlumbing(frame.Name) {
			return frame.Name
		}
	}
	if last := len(callees) - 1; s.call == "" && last >= 0 && callees[last].Library != "" {
		return path.Base(callees[last].Library)
	}
	return s.call
}
