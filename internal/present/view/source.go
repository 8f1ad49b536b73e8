package view

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

// forSourcePage returns a profile of only the frames that have a source file, since pprof
// would pool the rest as one function. Where a query matches only frames that have none,
// such as a CUDA call, it keeps the samples with those, and adds their callers' names to a set.
func forSourcePage(whole *profile.Profile, query *regexp.Regexp, callers map[string]bool) *profile.Profile {
	hasFile := func(l *profile.Location) bool { return len(l.Line) > 0 && l.Line[0].Function.Filename != "" }
	matching, wantsCallers := map[*profile.Location]bool{}, true
	copies := map[*profile.Location]*profile.Location{}
	var locations []*profile.Location
	for _, location := range whole.Location {
		matching[location] = slices.ContainsFunc(location.Line, func(line profile.Line) bool {
			return query.MatchString(line.Function.Name) || query.MatchString(line.Function.Filename)
		})
		if hasFile(location) {
			// pprof goes by the address alone, which two libraries can share.
			copies[location] = &profile.Location{ID: location.ID, Line: location.Line}
			locations, wantsCallers = append(locations, copies[location]), wantsCallers && !matching[location]
		}
	}
	some := pprofout.WithSamples(whole, func(sample *profile.Sample) bool {
		match, stack := slices.IndexFunc(sample.Location, func(l *profile.Location) bool { return matching[l] }), sample.Location
		if wantsCallers {
			if match < 0 {
				return false
			}
			stack = stack[match:]
		}
		sample.Location = nil
		for _, location := range stack {
			if hasFile(location) {
				sample.Location = append(sample.Location, copies[location])
			}
		}
		if wantsCallers && len(sample.Location) > 0 {
			callers[sample.Location[0].Line[0].Function.Name] = true
		}
		return true
	})
	// pprof makes up addresses after the last mapping, and ours reach to the end of memory. The first names the page.
	some.Location, some.Mapping = locations, nil
	if len(whole.Mapping) > 0 {
		some.Mapping = []*profile.Mapping{{ID: 1, File: whole.Mapping[0].File}}
	}
	return some
}

func anyOf(names map[string]bool) string {
	quoted := slices.Sorted(maps.Keys(names))
	for i, name := range quoted {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}
