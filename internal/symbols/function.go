package symbols

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// smallArguments is the length up to which a template's arguments are shown in full.
	smallArguments = 32
	// Three dots would be broken over lines in pprof's graphs.
	ellipsis = "…"

	longestMangled       = 32 << 10 // longer symbols are shown as they are
	longestDemangledLog2 = 16
)

// FunctionName returns a symbol as people know it: demangled, and without a return
// type, parameters, version, or the suffix of a compiler's clone. Long template
// arguments are cut short.
func FunctionName(symbol string) string {
	symbol = withoutCloneSuffix(withoutVersion(symbol))
	n, ok := demangled(symbol)
	if !ok {
		return symbol
	}
	n[len(n)-1].tail = ""
	return n.short()
}

// shortFunction is FunctionName for a name that was never mangled.
func shortFunction(text string) string { return parseName(text).short() }

func withoutCloneSuffix(symbol string) string {
	parts := strings.Split(symbol, ".")
	for i, part := range parts[1:] {
		switch part {
		case "cold", "isra", "constprop", "part", "lto_priv", "localalias", "llvm", "__uniq", "specialized", "clone":
			return strings.Join(parts[:i+1], ".")
		}
	}
	return symbol
}

func demangled(symbol string) (n name, ok bool) {
	if len(symbol) > longestMangled || !strings.HasPrefix(symbol, "_Z") && !strings.HasPrefix(symbol, "_R") || isOverqualified(symbol) {
		return nil, false
	}
	// The demangler was not written for hostile input, and passes on a panic of the runtime.
	defer func() { ok = recover() == nil && ok }()
	text, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoABITags,
		demangle.MaxLength(longestDemangledLog2))
	if err != nil {
		return nil, false
	}
	return parseName(text), true
}

// isOverqualified finds a type with hundreds of consts and stars. The demangler's
// time grows with the square of their number, to half a minute.
func isOverqualified(symbol string) bool {
	const modifiers, most = "rVKPROCGDop", 256
	run := 0
	for i := 0; i < len(symbol) && run <= most; i++ {
		run++
		if strings.IndexByte(modifiers, symbol[i]) < 0 {
			run = 0
		}
	}
	return run > most
}

// short writes a name with its scopes, and each list of arguments small.
func (n name) short() string {
	var out strings.Builder
	for i, s := range n {
		if i > 0 {
			out.WriteString("::")
		}
		out.WriteString(s.title())
		switch {
		case s.arguments == nil:
		case s.text == "": // Rust's <Type as Trait>, which is all that names the type
			out.WriteString("<" + list(s.arguments, name.short) + ">")
		default:
			out.WriteString("<" + shortArguments(s.arguments) + ">")
		}
		out.WriteString(s.tail)
	}
	return out.String()
}

// shortArguments gives as many arguments as fit, without their namespaces.
func shortArguments(arguments []name) string {
	var shown []string
	room := smallArguments
	for _, argument := range arguments {
		text := argument.unscoped().short()
		room -= len(text)
		if room < 0 {
			shown = append(shown, ellipsis)
			break
		}
		shown, room = append(shown, text), room-len(", ")
	}
	return strings.Join(shown, ", ")
}

// title is a segment's text, without the parameters of a lambda.
func (s segment) title() string {
	if _, number, ok := s.lambda(); ok {
		return "{lambda" + number + "}"
	}
	return s.text
}

// unscoped drops what are probably namespaces: the scopes before a template, a
// function that holds a lambda, or the last segment.
func (n name) unscoped() name {
	for len(n) > 1 && n[0].arguments == nil && !strings.HasPrefix(n[1].text, "{") && !strings.HasPrefix(n[1].text, "operator") {
		n = n[1:]
	}
	return n
}

func list[T any](items []T, write func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = write(item)
	}
	return strings.Join(texts, ", ")
}
