package symbols

import (
	"slices"
	"strings"
	"sync"

	"gpublame/internal/knowledge"
)

// words is an entry of knowledge/kernels.txt.
type words struct{ whole, starts, holds []string }

var vocabulary = sync.OnceValue(func() map[string]words {
	all := map[string]words{}
	for _, entry := range knowledge.Table("kernels") {
		if entry.Kind == "words" {
			all[entry.Head] = words{entry.Words("is"), entry.Words("starts"), entry.Words("holds")}
		}
	}
	return all
})

func (w words) have(text string) bool {
	lower := strings.ToLower(text)
	return slices.Contains(w.whole, text) || hasAnyPrefix(text, w.starts...) ||
		slices.ContainsFunc(w.holds, func(part string) bool { return strings.Contains(lower, part) })
}

func isLibrary(namespace string) bool { return vocabulary()["library"].have(namespace) }
func isVague(title string) bool       { return vocabulary()["vague"].have(title) }
func isPlumbing(title string) bool    { return vocabulary()["plumbing"].have(title) }

// isLiteral recognises 4, -1, true and (Mode)2.
func isLiteral(n name) bool {
	text := n[0].text
	return text == "" || text == "true" || text == "false" || text[0] == '-' || text[0] == '(' || isDigit(text[0])
}

// isElement recognises the types of numbers.
func isElement(n name) bool {
	s := n.last()
	text := s.text
	for _, modifier := range []string{"unsigned ", "signed ", "long "} {
		text = strings.TrimPrefix(text, modifier)
	}
	return s.tail == "" && vocabulary()["element"].have(text)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
