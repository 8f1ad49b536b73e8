package whatif

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/present/screen"
)

const (
	slowest, fastest = 1e-3, 1e6
	namesOffered     = 3
	longestName      = 100 // that is offered, in columns
)

// named is a stack or a kernel, its recorded time, and all that it may be called.
type named[ID comparable] struct {
	id    ID
	names iter.Seq[string]
	time  time.Duration
}

// namesOfFunction also gives the name without its template arguments, and without its scope.
func namesOfFunction(name string) []string {
	plain := name
	if i := strings.IndexAny(name, "<("); i > 0 && !strings.Contains(name, ".<") {
		plain = name[:i]
	}
	return []string{name, plain, plain[strings.LastIndexAny(plain, ":.")+1:]}
}

func namesOfFrame(frame sites.Frame) []string {
	site := frame.Where()
	names := append(namesOfFunction(frame.Name), frame.Operator, site.String(), site.AnyLine().String())
	if site.Line != 0 {
		// Any number of the file's folders may be given.
		for rest, more := site.File+":"+strconv.FormatInt(site.Line, 10), true; more; _, rest, more = strings.Cut(rest, "/") {
			names = append(names, rest)
		}
	}
	return names
}

// matching returns the things that have a name, in which * stands for any text.
func matching[ID comparable](name string, things []named[ID]) map[ID]bool {
	matches := func(other string) bool { return other == name }
	if strings.Contains(name, "*") {
		// Stacks share most of their frames.
		pattern, known := regexp.MustCompile("^(?:"+sites.Wildcards(name)+")$"), map[string]bool{}
		matches = func(other string) bool {
			if _, seen := known[other]; !seen {
				known[other] = pattern.MatchString(other)
			}
			return known[other]
		}
	}
	found := map[ID]bool{}
	for _, thing := range things {
		for other := range thing.names {
			if name != "" && matches(other) {
				found[thing.id] = true
				break
			}
		}
	}
	return found
}

// find also takes the report's "SITE (CALL)", and fails if nothing matches.
func find[ID comparable](flag, kind, name string, things []named[ID]) (map[ID]bool, error) {
	name = strings.ToValidUTF8(strings.TrimSpace(name), "\uFFFD")
	found := matching(name, things)
	if i := strings.LastIndex(name, " ("); len(found) == 0 && i > 0 && strings.HasSuffix(name, ")") {
		found = matching(name[:i], things)
		called := matching(name[i+2:len(name)-1], things)
		maps.DeleteFunc(found, func(id ID, _ bool) bool { return !called[id] })
	}
	switch {
	case len(found) > 0:
		return found, nil
	case len(things) == 0:
		return nil, fmt.Errorf("%s %q: the recording has no %s", flag, name, kind)
	}
	return nil, fmt.Errorf("%s %q matches no %s; the nearest names are %s", flag, name, kind, strings.Join(nearest(name, things), ", "))
}

// nearest offers names that contain the one given, then those spelled most like it;
// among equals, those with the most time.
func nearest[ID comparable](name string, things []named[ID]) []string {
	times := map[string]time.Duration{}
	for _, thing := range things {
		for other := range thing.names {
			times[other] = max(times[other], thing.time)
		}
	}
	maps.DeleteFunc(times, func(other string, _ time.Duration) bool { return other == "" || strings.HasPrefix(other, "_Z") })
	distances, typed := map[string]int{}, strings.ToLower(screen.Clip(strings.ReplaceAll(name, "*", ""), longestName))
	for other := range times {
		if lower := strings.ToLower(other); !strings.Contains(lower, typed) {
			distances[other] = levenshtein.ComputeDistance(typed, lower[:min(len(lower), 2*longestName)])
		}
	}
	names := slices.SortedFunc(maps.Keys(times), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(times[b], times[a]), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	var offered []string
	for _, other := range names {
		// A longer form of a name already offered adds nothing.
		if !slices.ContainsFunc(offered, func(shorter string) bool { return strings.Contains(other, shorter) }) {
			if offered = append(offered, other); len(offered) == namesOffered {
				break
			}
		}
	}
	for i, other := range offered {
		offered[i] = `"` + screen.Clip(other, longestName) + `"`
	}
	return offered
}

// ParseSpeedup reads NAME=FACTOR.
func ParseSpeedup(text string) (Speedup, error) {
	i := strings.LastIndex(text, "=")
	factor, err := strconv.ParseFloat(strings.TrimSuffix(text[i+1:], "x"), 64)
	if i <= 0 || err != nil || !(factor >= slowest && factor <= fastest) {
		return Speedup{}, fmt.Errorf("%q must be NAME=N, to make NAME N times faster, with N from %g to %.0f", text, slowest, fastest)
	}
	return Speedup{text[:i], factor}, nil
}

// speedUp returns the factor of each thing that is matched. Factors that meet multiply.
func speedUp[ID comparable](flag, kind string, speedups []Speedup, things []named[ID]) (map[ID]float64, []Faster, error) {
	factors, described := map[ID]float64{}, []Faster{}
	for _, speedup := range speedups {
		found, err := find(flag, kind, speedup.Name, things)
		if err != nil {
			return nil, nil, err
		}
		faster := Faster{Name: speedup.Name, Factor: speedup.Factor, Matched: len(found)}
		for _, thing := range things {
			if found[thing.id] {
				factors[thing.id] = min(max(cmp.Or(factors[thing.id], 1)*speedup.Factor, slowest), fastest)
				faster.Time += thing.time
			}
		}
		described = append(described, faster)
	}
	return factors, described, nil
}
