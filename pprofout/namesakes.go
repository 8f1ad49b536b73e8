package pprofout

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/google/pprof/profile"
)

// functionUse is a host function, and the module that it was seen in.
type functionUse struct {
	function *profile.Function
	mapping  *profile.Mapping
}

// internalLinkage matches the C++ symbols of static functions and of those in
// an unnamed namespace.
var internalLinkage = regexp.MustCompile(`^_ZZ*(L|N.*L\d)|_GLOBAL__N_`)

// isGlobalCxx reports whether the language makes every function of this name
// the same function, or an overload or a template instance of it.
func (u functionUse) isGlobalCxx() bool {
	return strings.HasPrefix(u.function.SystemName, "_Z") && !internalLinkage.MatchString(u.function.SystemName)
}

// keepNamesakesApart adds the file, or failing that the module, to the names
// of unrelated functions that share one.
func keepNamesakesApart(uses []functionUse) {
	byName := make(map[string][]functionUse, len(uses))
	for _, use := range uses {
		byName[use.function.Name] = append(byName[use.function.Name], use)
	}
	for _, namesakes := range byName {
		if len(namesakes) == 1 || allGlobalCxx(namesakes) {
			continue
		}
		origins := originsOf(namesakes)
		tails := distinctTails(origins)
		if len(tails) < 2 {
			continue
		}
		for i, use := range namesakes {
			if origins[i] != "" {
				use.function.Name += " (" + tails[origins[i]] + ")"
			}
		}
	}
}

// withoutOrigin undoes keepNamesakesApart.
func withoutOrigin(function *profile.Function, library string) string {
	name, origin := function.Name, cmp.Or(function.Filename, library)
	if i := strings.LastIndex(name, " ("); i > 0 && origin != "" && strings.HasSuffix(name, ")") && strings.HasSuffix(path.Clean(origin), name[i+len(" ("):len(name)-1]) {
		return name[:i]
	}
	return name
}

func allGlobalCxx(uses []functionUse) bool {
	for _, use := range uses {
		if !use.isGlobalCxx() {
			return false
		}
	}
	return true
}

// originsOf gives the path that tells each function from its namesakes, or "".
// A module stands in for the file only where it has no source for the name:
// otherwise this is likely the same function, at an address without a line.
func originsOf(namesakes []functionUse) []string {
	hasSource := map[*profile.Mapping]bool{}
	for _, use := range namesakes {
		if use.function.Filename != "" {
			hasSource[use.mapping] = true
		}
	}
	origins := make([]string, len(namesakes))
	for i, use := range namesakes {
		if file := use.function.Filename; file != "" {
			origins[i] = path.Clean(file)
		} else if use.mapping != nil && !hasSource[use.mapping] {
			origins[i] = use.mapping.File
		}
	}
	return origins
}

// distinctTails maps each path other than "" to the fewest last elements that
// no other path ends in.
func distinctTails(paths []string) map[string]string {
	tails, endsIn := map[string]string{}, map[string]int{}
	for _, p := range paths {
		if _, known := tails[p]; known || p == "" {
			continue
		}
		tails[p] = p
		for _, tail := range tailsOf(p) {
			endsIn[tail]++
		}
	}
	for p := range tails {
		for _, tail := range tailsOf(p) {
			if endsIn[tail] == 1 {
				tails[p] = tail
				break
			}
		}
	}
	return tails
}

// tailsOf lists the ends of a path from the shortest: c, b/c, a/b/c. Past a
// few elements the whole path reads no worse, so it stops there.
func tailsOf(p string) []string {
	const mostElements = 8
	var tails []string
	for i := len(p) - 1; i >= 0 && len(tails) < mostElements; i-- {
		if i == 0 || p[i-1] == '/' {
			tails = append(tails, p[i:])
		}
	}
	return tails
}
