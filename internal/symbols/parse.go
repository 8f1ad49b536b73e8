package symbols

import "strings"

// name is a demangled C++ name or type, split at each "::". It is never empty.
// Names are parsed from text, and not from the demangler's tree, because DWARF
// gives some only as text.
type name []segment

type segment struct {
	text      string
	arguments []name // nil if it is not a template
	tail      string // what follows: parameters, const, *
}

func (n name) last() segment { return n[len(n)-1] }

const (
	anonymousNamespace = "(anonymous namespace)::"
	deepestTemplate    = 64
)

// parseName takes any text, and closes the brackets that it leaves open.
func parseName(text string) name {
	p := parser{rest: strings.ReplaceAll(text, anonymousNamespace, "")}
	return p.name(0)
}

type parser struct{ rest string }

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) name(depth int) name {
	var n name
	for {
		s := segment{text: p.text(depth, true)}
		if p.take("<") {
			s.arguments = p.arguments(depth + 1)
		}
		// gcc's DWARF writes <lambda(int)> for what the demangler calls {lambda(int)#1}.
		if s.text == "" && len(s.arguments) == 1 && s.arguments[0][0].text == "lambda" {
			s = segment{text: "{lambda}"}
		}
		s.tail = p.text(depth, false)
		for p.take("<") { // no name has two lists, but an expression may
			p.arguments(depth + 1)
			p.text(depth, false)
		}
		if !p.take("::") {
			return append(n, s)
		}
		s.tail = ""
		if !isHiddenScope(s.text) {
			n = append(n, s)
		}
	}
}

// isHiddenScope recognises the namespaces that compilers and libraries add to keep
// files or versions apart.
func isHiddenScope(scope string) bool {
	version, ok := strings.CutPrefix(scope, "__")
	return ok && len(version) == 1 && isDigit(version[0]) ||
		hasAnyPrefix(scope, "_INTERNAL", "_GLOBAL__N", "__cxx11", "THRUST_", "CUB_")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (p *parser) arguments(depth int) []name {
	arguments := []name{}
	if depth > deepestTemplate {
		p.rest = ""
	}
	for p.take(" "); p.rest != "" && !p.take(">"); p.take(" ") {
		argument := p.name(depth)
		end := &argument[len(argument)-1]
		if end.tail = strings.TrimSuffix(end.tail, " "); end.tail == "" {
			end.text = strings.TrimSuffix(end.text, " ")
		}
		arguments = append(arguments, argument)
		p.take(",")
	}
	return arguments
}

// text reads up to a scope operator or a template's bracket, with whatever is in
// other brackets. A head also ends at a parameter list.
func (p *parser) text(depth int, head bool) string {
	i, open := 0, 0
	if head {
		i = operatorLength(p.rest)
	}
scan:
	for ; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == '(' && head && open == 0 && i > 0:
			break scan
		case c == '(' || c == '{' || c == '[':
			open++
		case c == ')' || c == '}' || c == ']':
			open = max(open-1, 0)
		case open > 0:
		case c == '-' && strings.HasPrefix(p.rest[i:], "->"):
			i++
		case c == '<', depth > 0 && (c == '>' || c == ','), c == ':' && strings.HasPrefix(p.rest[i:], "::"):
			break scan
		}
	}
	text := p.rest[:i]
	p.rest = p.rest[i:]
	return text
}

// operatorLength measures an operator's name whose symbol could be taken for punctuation.
func operatorLength(text string) int {
	const keyword = "operator"
	if symbol, ok := strings.CutPrefix(text, keyword); ok {
		for _, known := range [...]string{"()", "<=>", "<<", ">>", "<", ">", ","} {
			if strings.HasPrefix(symbol, known) {
				return len(keyword) + len(known)
			}
		}
	}
	return 0
}

// lambda takes apart the text of a closure: {lambda(float, int)#2}.
func (s segment) lambda() (parameters, number string, ok bool) {
	inside, ok := strings.CutPrefix(s.text, "{lambda")
	if !ok {
		return "", "", false
	}
	if hash := strings.LastIndex(inside, ")#"); hash >= 0 {
		_, parameters, _ = strings.Cut(inside[:hash], "(")
		number = strings.TrimSuffix(inside[hash+1:], "}")
	}
	return parameters, number, true
}
