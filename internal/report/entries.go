package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpublame/pprofout"
)

const (
	entryIndent = "           " // the width of an entry's time column
	leastName   = 16            // columns below which a name is not worth showing
	mostLeaves  = 3
)

// entries lays out the first findings. describe gives the headline and the
// detail of one, within room columns.
func entries(found []*finding, describe func(f *finding, room int) (headline, detail string), width int) [][]string {
	var all [][]string
	for _, f := range found[:min(len(found), mostFindings)] {
		headline, detail := describe(f, width-len(entryIndent))
		lines := []string{fmt.Sprintf("%*s  %s", len(entryIndent)-2, duration(f.time), headline)}
		if detail != "" {
			lines = append(lines, entryIndent+detail)
		}
		all = append(all, lines)
	}
	return all
}

func waitEntry(f *finding, room int) (headline, detail string) {
	headline = withRemarks(f.site.String(), room, f.label, countIfAny(f.count, "sync"))
	detail = clip(cmp.Or(f.call, "the call"), room/2)
	// What explains little is left out, unless nothing explains more.
	for i, s := range f.leaves.top(mostLeaves) {
		lead := ", "
		if i == 0 && strings.HasPrefix(s.key.frame, "[after ") {
			lead = " ends after "
		} else if i == 0 {
			lead = " waits for "
		}
		name, part := cmp.Or(s.key.work, s.key.frame), " "+percent(s.time, f.time)
		left := room - columns(detail+lead+part)
		if i > 0 && (s.time < f.time/20 || left < min(columns(name), leastName)) {
			break
		}
		detail += lead + clip(name, max(left, leastName)) + part
	}
	return headline, detail
}

func idleEntry(f *finding, room int) (headline, detail string) {
	gaps := countIfAny(f.count, "gap")
	at := f.sites.top(1)[0].key.String()
	switch f.leaf {
	case pprofout.FrameLaunchLatency:
		return withRemarks("launch latency", room, gaps), ""
	case pprofout.FrameUnsampled:
		return withRemarks("before "+at, room, "unsampled", gaps), ""
	}
	headline = withRemarks(at, room, f.call, f.label, f.leaf, gaps)
	if top := f.meanwhile.top(1); len(top) > 0 {
		part := " " + percent(top[0].time, f.time)
		detail = clip("meanwhile "+top[0].key.String(), room-len(part)) + part
	}
	return headline, detail
}

// withRemarks puts the remarks that are not empty after name, which gives way
// to them where room is short.
func withRemarks(name string, room int, remarks ...string) string {
	remarks = slices.DeleteFunc(remarks, func(s string) bool { return s == "" })
	if len(remarks) == 0 {
		return name
	}
	tail := " (" + strings.Join(remarks, ", ") + ")"
	return clip(name, max(room-columns(tail), leastName)) + tail
}

func countIfAny(n int64, noun string) string {
	if n == 0 {
		return ""
	}
	return count(n, noun)
}
