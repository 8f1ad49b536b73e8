package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"
)

// mostLinks bounds the origins and scopes followed for one name, which may form a cycle.
const mostLinks = 64

// name finds a function's mangled name. gcc writes one only for what other files
// can refer to; the rest are named by their scopes, out to one that is mangled.
func (u *unit) name(e entry) (symbol, scoped string) {
	var scopes []string // innermost first
	var plain string
	for links := 0; e.layout != nil && links < mostLinks; links++ {
		isFunction := e.tag == dwarf.TagSubprogram || e.tag == dwarf.TagInlinedSubroutine
		// In C, a linkage name is an internal alias such as __GI_read.
		if linkage := u.text(e.values[linkageName], u.entries); isFunction && isMangled(linkage) {
			symbol = linkage
			break
		}
		if plain == "" {
			plain = u.text(e.values[plainName], u.entries)
		}
		if holder, next := u.follow(e.values[origin]); holder != nil {
			u, e = holder, next
			continue
		}
		switch {
		case plain == "" && isFunction:
			return "", join(scopes)
		case isClosure(e, plain, scopes):
			scopes = append(scopes, "{lambda}")
		case plain != "":
			scopes = append(scopes, plain)
		}
		e, plain = u.parent(e), ""
	}
	return symbol, join(scopes)
}

// isClosure recognises the class of a lambda: it has no name, and a call operator.
func isClosure(e entry, name string, inner []string) bool {
	return (e.tag == dwarf.TagStructType || e.tag == dwarf.TagClassType) &&
		(name == "" || strings.HasPrefix(name, "<lambda")) &&
		len(inner) > 0 && strings.HasPrefix(inner[len(inner)-1], "operator()")
}

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

func join(innermostFirst []string) string {
	slices.Reverse(innermostFirst)
	return strings.Join(innermostFirst, "::")
}
