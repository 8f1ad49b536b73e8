package run

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// KernelNames names the kernels that rows end in. pprof merges by name, so kernels
// that share one get a hash of their symbol, the same in every run.
func KernelNames(catalog *event.Catalog, rows []attribution.Row) map[event.KernelID]string {
	names := map[event.KernelID]string{}
	firstSymbol, shared := map[string]string{}, map[string]bool{}
	for i := range rows {
		leaf := rows[i].Leaf
		if _, known := names[leaf.Kernel]; known || !leaf.NamesKernel() {
			continue
		}
		kernel := catalog.Kernels[leaf.Kernel-1]
		name := event.Printable(cmp.Or(kernel.Name, kernel.SystemName))
		names[leaf.Kernel] = name
		if symbol, ok := firstSymbol[name]; !ok {
			firstSymbol[name] = kernel.SystemName
		} else if symbol != kernel.SystemName {
			shared[name] = true
		}
	}
	for id, name := range names {
		if shared[name] {
			names[id] = fmt.Sprintf("%s #%08x", name, crc32.ChecksumIEEE([]byte(catalog.Kernels[id-1].SystemName)))
		}
	}
	return names
}

// shownRanges returns a function that gives the ranges around a stack. Once a family
// has been used in place of its members, it stands for the early ones too.
func shownRanges(stacks []event.Stack) func(event.StackID) []string {
	shown := map[string]string{}
	for _, stack := range stacks {
		for _, name := range stack.Ranges {
			shown[name] = name
		}
	}
	for name := range shown {
		if family := event.RangeFamily(name); shown[family] != "" {
			shown[name] = labelText('r', family)
		} else {
			shown[name] = labelText('r', name)
		}
	}
	return func(id event.StackID) (values []string) {
		for _, name := range stacks[id-1].Ranges {
			// pprof would count a repeated value twice, and drop an empty one.
			if value := shown[name]; value != "" {
				values = append(slices.DeleteFunc(values, func(other string) bool { return other == value }), value)
			}
		}
		return values
	}
}

const quantity = `[+-]?\d+[[:alpha:]]*`

var (
	// pprof's tag filters take "3", "7z", ":3", "3:" and "1:2" for numeric ranges.
	numericRange = regexp.MustCompile(`^(:?` + quantity + `|` + quantity + `:(` + quantity + `)?)$`)
	// They panic on a run of digits that overflows an int64, wherever it stands.
	longNumber = regexp.MustCompile(`(\d{17})(\d\d)`)
)

// labelText returns a value that pprof's tag filters read as text. One that looks
// like a number gets the initial of its label in front.
func labelText(initial rune, value string) string {
	value = event.Printable(value)
	for longNumber.MatchString(value) {
		value = longNumber.ReplaceAllString(value, "${1}_$2")
	}
	if numericRange.MatchString(value) {
		return string(initial) + value
	}
	return value
}
