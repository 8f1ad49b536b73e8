package pprofout

import (
	"slices"
	"strings"

	"gpublame/attribution/event"
)

const rangeSeparator = "\x00"

// shownRanges returns the label values of each stack. Once a family has been
// used in place of its members, it stands for the early ones too.
func shownRanges(stacks []event.Stack) []string {
	shown := map[string]string{}
	for _, stack := range stacks {
		for _, name := range stack.Ranges {
			shown[name] = name
		}
	}
	for name := range shown {
		if family := event.RangeFamily(name); shown[family] != "" {
			shown[name] = filterable(LabelRange, family)
		} else {
			shown[name] = filterable(LabelRange, name)
		}
	}
	joined := make([]string, 1, len(stacks)+1)
	for _, stack := range stacks {
		var values []string
		for _, name := range stack.Ranges {
			// pprof would count a repeated value twice.
			values = append(slices.DeleteFunc(values, func(value string) bool { return value == shown[name] }), shown[name])
		}
		joined = append(joined, strings.Join(values, rangeSeparator))
	}
	return joined
}
