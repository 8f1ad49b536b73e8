package knowledge

import (
	"regexp/syntax"
	"slices"
	"strings"
)

// Patterns are tried on every function of a run, and hardly any matches. Looking for
// a piece of text first is dozens of times quicker than the regular expression.

// literalsOf returns texts of which every match holds one, or nil if it knows of none.
func literalsOf(e *syntax.Regexp) (literals []string) {
	switch e.Op {
	case syntax.OpLiteral:
		if e.Flags&syntax.FoldCase == 0 {
			return []string{string(e.Rune)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return literalsOf(e.Sub[0])
	case syntax.OpConcat:
		for _, part := range e.Sub {
			if own := literalsOf(part); shortest(own) > shortest(literals) {
				literals = own
			}
		}
	case syntax.OpAlternate:
		for _, choice := range e.Sub {
			own := literalsOf(choice)
			if own == nil {
				return nil
			}
			literals = append(literals, own...)
		}
	default:
	}
	return literals
}

func shortest(literals []string) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b string) int { return len(a) - len(b) }))
}

func (p Pattern) mayMatch(text string) bool {
	return p.IsSet() && (p.literals == nil || slices.ContainsFunc(p.literals, func(literal string) bool { return strings.Contains(text, literal) }))
}
