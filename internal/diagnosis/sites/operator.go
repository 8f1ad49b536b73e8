package sites

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"gpublame/attribution/event"
	"gpublame/internal/knowledge"
)

// operatorRule is an entry of knowledge/operators.txt.
type operatorRule struct {
	prefix, starts             string
	function, unless, overload knowledge.Pattern
}

var operatorTable = sync.OnceValues(func() (rules []operatorRule, aliases map[string]string) {
	aliases = map[string]string{}
	for _, e := range knowledge.Table("operators") {
		for _, name := range e.Words("for") {
			aliases[name] = e.Head
		}
		if e.Kind == "operator" {
			rules = append(rules, operatorRule{e.Head, e.Text("starts"), e.Pattern("function"), e.Pattern("unless"), e.Pattern("overload")})
		}
	}
	return rules, aliases
})

// operatorOf returns the operator that a native function implements, as its users know it, or "".
func operatorOf(function string) string {
	rules, aliases := operatorTable()
	for _, rule := range rules {
		if !strings.Contains(function, rule.starts) {
			continue
		}
		if name := rule.function.Capture(function); name != "" && !rule.unless.Matches(name) {
			name = rule.prefix + cmp.Or(rule.overload.Capture(name), name)
			return cmp.Or(aliases[name], name)
		}
	}
	return ""
}

// Operators returns those that the stack is inside: first the one that made the
// CUDA call, and last the one that the user wrote. With none, a library's function that was called stands for one.
func (s Stack) Operators() []string {
	var operators []string
	entry := ""
	for _, frame := range s {
		// An operator further out, such as a custom function's, only called this code.
		if frame.IsPython() {
			break
		}
		if frame.Operator != "" && !slices.Contains(operators, frame.Operator) {
			operators = append(operators, frame.Operator)
		}
		if frame.isEntry && len(operators) == 0 {
			entry = frame.Name
		}
	}
	if len(operators) == 0 && entry != "" {
		return []string{entry}
	}
	return operators
}

// Extension returns the innermost native function of the user's, or of a package, that a
// Python line has called, or "". Under a thin binding it says more than the line.
func (s Stack) Extension() string {
	at := s.Choose(false)
	if at < 0 || !s[at].IsPython() {
		return ""
	}
	for _, frame := range s[:at] {
		if frame.IsUsers() && frame.Kind == event.NativeFrame && frame.HasName() {
			name, _, _ := strings.Cut(frame.Name, "::lambda")
			return name
		}
	}
	return ""
}

// Users returns the user's lines, innermost first. A function that recurs has only its outermost.
func (s Stack) Users() (lines Stack) {
	at := s.Choose(false)
	for _, frame := range slices.Backward(s) {
		isOuter := func(outer Frame) bool { return outer.Function == frame.Function }
		if frame.IsLike(s[at].Function, false) && !slices.ContainsFunc(lines, isOuter) {
			lines = append(lines, frame)
		}
	}
	slices.Reverse(lines)
	return lines
}
