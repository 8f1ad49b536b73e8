package symbols

import (
	"slices"
	"strings"
)

// longestKernelName is passed only by a kernel's own name and its first argument's.
const longestKernelName = 100

// KernelName returns a short name for a GPU kernel. Small template arguments stay.
// Of large ones only what tells the operation is kept: functors, the functions that
// hold lambdas, and an element type. A name that is not mangled stays as it is.
func KernelName(symbol string) string {
	mangled := symbol
	// With separate compilation, nvcc puts the file's name before a static kernel's.
	if start := strings.Index(symbol, "__Z"); start >= 0 && strings.HasPrefix(symbol, "__nv_static_") {
		mangled = symbol[start+1:]
	}
	n, ok := demangled(mangled)
	if !ok {
		return symbol
	}
	return shortKernel(n)
}

// DemangledKernelName is KernelName for a signature that another tool has demangled.
func DemangledKernelName(signature string) string {
	if len(signature) > longestMangled || !strings.HasSuffix(signature, ")") {
		return KernelName(signature)
	}
	// The name lies between the last space outside all brackets and the last parameter list.
	var start, end, round, angle int
	for i, c := range signature {
		switch {
		case c == '(':
			round++
			if round == 1 {
				end = i
			}
		case c == ')':
			round--
		case round > 0:
		case c == '<':
			angle++
		case c == '>':
			angle--
		case c == ' ' && angle == 0:
			start = i + 1
		}
	}
	if start >= end {
		return signature
	}
	return shortKernel(parseName(signature[start:end]))
}

func shortKernel(n name) string {
	title, arguments := kernelTitle(n), n.last().arguments
	if arguments == nil {
		return title
	}
	room := longestKernelName - len(title) - len("<>")
	whole := list(arguments, name.full)
	if len(whole) <= smallArguments || len(whole) <= room && !slices.ContainsFunc(arguments, isComposite) {
		return title + "<" + whole + ">"
	}
	return title + "<" + fit(essentials(arguments), room) + ">"
}

// kernelTitle keeps a user's namespaces, which may be all that tells two kernels apart.
func kernelTitle(n name) string {
	bare := append(slices.Clone(n[:len(n)-1]), segment{text: n.last().text})
	if title := bare.short(); !isLibrary(n[0].text) && len(title) <= longestKernelName/2 {
		return title
	}
	return bare.title()
}

// full writes a name with all of its arguments, but no namespaces.
func (n name) full() string {
	texts := make([]string, 0, len(n))
	for _, s := range n.unscoped() {
		text := s.title()
		if s.arguments != nil {
			text += "<" + list(s.arguments, name.full) + ">"
		}
		texts = append(texts, text+s.tail)
	}
	return strings.Join(texts, "::")
}

// title is the last segment's text, with its scope if that alone says nothing.
func (n name) title() string {
	if len(n) > 1 && isVague(n.last().text) {
		return strings.TrimLeft(n[len(n)-2].text, "_") + "::" + n.last().text
	}
	return n.last().text
}

func isComposite(n name) bool {
	return !isElement(n) && (n.lambdaIndex() >= 0 || slices.ContainsFunc(n, isTemplate))
}

func isTemplate(s segment) bool { return s.arguments != nil }

func (n name) lambdaIndex() int {
	return slices.IndexFunc(n, func(s segment) bool { return strings.HasPrefix(s.text, "{lambda") })
}

// term is a part of a kernel's name that is worth showing.
type term struct {
	text      string
	arguments []term
	suffix    string // marks a lambda
	isElement bool
}

// essentials returns the operations among arguments, or else an element type.
func essentials(arguments []name) []term {
	if found := operations(arguments); len(found) > 0 {
		return found
	}
	if i := slices.IndexFunc(arguments, isElement); i >= 0 {
		return []term{{text: arguments[i].full(), isElement: true}}
	}
	return nil
}

func operations(arguments []name) []term {
	var found []term
	for _, argument := range arguments {
		for _, t := range operationsIn(argument) {
			if !mentions(found, t) {
				found = append(found, t)
			}
		}
	}
	return found
}

func mentions(terms []term, wanted term) bool {
	return slices.ContainsFunc(terms, func(t term) bool { return t.text == wanted.text || mentions(t.arguments, wanted) })
}

func operationsIn(n name) []term {
	if isLiteral(n) || isElement(n) || strings.HasSuffix(n.last().text+n.last().tail, "*") {
		return nil
	}
	if i := n.lambdaIndex(); i > 0 {
		return lambdaOperations(n[:i], n.last(), isLibrary(n[0].text))
	}
	// A member of a template, such as policy_hub<float>::Policy900, goes by the template.
	if i := slices.IndexFunc(n, isTemplate); i >= 0 {
		n = n[:i+1]
	}
	if isPlumbing(n.last().text) {
		return operations(n.last().arguments)
	}
	return []term{{text: n.title(), arguments: essentials(n.last().arguments)}}
}

// lambdaOperations names a lambda after the function that holds it, unless that is
// a library's, and only passes on an operation that it was given.
func lambdaOperations(holder name, closure segment, inLibrary bool) []term {
	arguments := holder.last().arguments
	if len(holder) > 1 && holder.last().text == "operator()" {
		holder = holder[:len(holder)-1]
		arguments = slices.Concat(holder.last().arguments, arguments)
	}
	t := term{text: holder.title(), arguments: essentials(arguments), suffix: "::lambda"}
	if inLibrary && len(t.arguments) > 0 && !t.arguments[0].isElement {
		return t.arguments
	}
	parameters, number, _ := closure.lambda()
	if number != "#1" {
		t.suffix += number
	}
	// PyTorch has a lambda for each element type.
	if first := (&parser{rest: parameters}).arguments(1); len(t.arguments) == 0 && len(first) > 0 && isElement(first[0]) {
		t.suffix += "(" + first[0].full() + ")"
	}
	return []term{t}
}

// fit writes terms in room bytes: all of them, or all but the element types, or
// else as many as there is room for, in order.
func fit(terms []term, room int) string {
	if len(terms) == 0 {
		return ellipsis
	}
	const all = 1 << 30
	if text := writeTerms(terms, true, new(all)); len(text) <= room || terms[0].isElement {
		return text
	}
	best := writeTerms(terms, false, new(1))
	for count := 2; ; count++ {
		text := writeTerms(terms, false, new(count))
		if len(text) > room || text == best {
			return best
		}
		best = text
	}
}

// writeTerms writes as many terms as are left, counting the nested ones too.
func writeTerms(terms []term, withElements bool, left *int) string {
	var texts []string
	for _, t := range terms {
		if *left == 0 || t.isElement && !withElements {
			break
		}
		*left--
		text := t.text
		if arguments := writeTerms(t.arguments, withElements, left); arguments != "" {
			text += "<" + arguments + ">"
		}
		texts = append(texts, text+t.suffix)
	}
	return strings.Join(texts, ", ")
}
