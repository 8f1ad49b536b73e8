package skiplist

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// maxSuggestions bounds the time spent on a long list of foreign names.
	maxSuggestions = 200
	namesShown     = 3
)

// warnings gives at most one warning a line. A loss that a later line undoes is not reported.
func (l *List) warnings(file string, rules []rule, result outcome) []string {
	lost := map[int][]string{}
	for f, i := range result.decider {
		if f.lostRole() && !rules[i].acknowledged {
			lost[i] = append(lost[i], f.name)
		}
	}
	var warnings []string
	names, suggestions := l.names(), 0
	for i, r := range rules {
		var problem string
		switch {
		case !result.matched[i]:
			problem = r.pattern + " matches no CUDA function"
			suggestions++
			if suggestions <= maxSuggestions {
				problem += "; the nearest name is " + nearest(plainName(r.pattern), names)
			}
		case r.role.ServesBlame() && l.find(r.pattern) != nil && l.find(r.pattern).inLibrary:
			problem = r.pattern + " is flagged instead: a library's function takes no role, since the driver calls that it makes have theirs"
		case len(lost[i]) > 0:
			problem = fmt.Sprintf("blame depends on %s, now %s; waits may be missed or blamed wrongly (if that is meant, write \"%s = %s %s\")",
				abridged(lost[i]), r.role, r.pattern, r.role, acknowledgement)
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s", file, r.line, problem))
	}
	return warnings
}

func (f *function) lostRole() bool { return f.builtin.ServesBlame() && !f.current.ServesBlame() }

func (l *List) names() []string { return slices.Sorted(maps.Keys(l.functions)) }

// nearest ignores case and wildcards.
func nearest(pattern string, names []string) string {
	typed := strings.ToLower(strings.ReplaceAll(pattern, "*", ""))
	best, least := "", math.MaxInt
	for _, name := range names {
		if max(len(name)-len(typed), len(typed)-len(name)) >= least {
			continue
		}
		if distance := levenshtein.ComputeDistance(typed, strings.ToLower(name)); distance < least {
			best, least = name, distance
		}
	}
	return best
}

func abridged(names []string) string {
	slices.Sort(names)
	if len(names) <= namesShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
}
