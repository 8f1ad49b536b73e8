package skiplist

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"gpublame/internal/platform/listfile"
	"gpublame/wrappers"
)

// maxFileBytes is about forty times the printed list.
const maxFileBytes = 1 << 20

// Override applies a skip list that a user wrote. Each warning and error starts
// with name and, if it has one, the line's number. After an error the list is unchanged.
func (l *List) Override(name string, r io.Reader) (warnings []string, err error) {
	text, err := listfile.Read(r, "a skip list", maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	rules, err := parseRules(name, text)
	if err != nil {
		return nil, err
	}
	return l.warnings(name, rules, l.apply(rules)), nil
}

// outcome is what a file's rules did.
type outcome struct {
	matched []bool            // by rule
	decider map[*function]int // the last rule to set each function
}

func (l *List) apply(rules []rule) outcome {
	result := outcome{matched: make([]bool, len(rules)), decider: map[*function]int{}}
	for i, r := range rules {
		for _, f := range l.matches(r.pattern) {
			result.matched[i] = true
			role := r.role
			if r.wrap {
				f.alwaysWrapped = f.inLightList
				if f.current != Skipped {
					continue
				}
				role = max(f.builtin, Flagged)
			}
			if f.inLibrary {
				role = min(role, Flagged)
			}
			if f.isRuntime && role != Skipped {
				result.restoreEquivalents(f, i)
			}
			f.current, result.decider[f] = role, i
		}
	}
	return result
}

// restoreEquivalents wraps the driver functions that one glob skipped along with a
// runtime function. Otherwise "*" and then "!cudaMemcpy" would record nothing.
func (o outcome) restoreEquivalents(runtime *function, rule int) {
	glob, decided := o.decider[runtime]
	for _, driver := range runtime.equivalents {
		if by, set := o.decider[driver]; decided && set && by == glob && driver.skippedByUser() {
			driver.current, o.decider[driver] = driver.builtin, rule
		}
	}
}

// matches returns the functions that a name or glob covers, some perhaps twice.
func (l *List) matches(pattern string) []*function {
	wildcard := strings.IndexAny(pattern, "*?[")
	if wildcard < 0 {
		if f := l.find(pattern); f != nil {
			return []*function{f}
		}
		return nil
	}
	prefix := pattern[:wildcard]
	first, _ := slices.BinarySearchFunc(l.symbols, prefix, func(s symbol, prefix string) int {
		return strings.Compare(s.name, prefix)
	})
	// Suffixes count only if the glob spells one, or cuMemsetD*2 would cover cuMemsetD8_v2.
	spellsSuffix := strings.Contains(pattern, "_v") || strings.Contains(pattern, "_pt")
	var found []*function
	for _, s := range l.symbols[first:] {
		if !strings.HasPrefix(s.name, prefix) {
			break
		}
		name := s.name
		if !spellsSuffix {
			name = wrappers.BaseName(name)
		}
		// checkPattern has ruled out the only error.
		if matched, _ := path.Match(pattern, name); matched {
			found = append(found, s.function)
		}
	}
	return found
}
