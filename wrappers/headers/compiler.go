package headers

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"gpublame/internal/platform/cbuild"
	"gpublame/wrappers"
)

// compile returns what the C compiler says of some source that follows a unit's headers.
func compile(unit Unit, source string) string {
	arguments := append(cbuild.Compiler(), "-std=gnu17", "-fsyntax-only", "-w", "-xc", "-")
	for _, folder := range unit.Include {
		arguments = append(arguments, "-I", folder)
	}
	for _, define := range unit.Defines {
		arguments = append(arguments, "-D", define)
	}
	for _, header := range unit.Headers {
		arguments = append(arguments, "-include", header)
	}
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Env, command.Stdin = append(os.Environ(), "LC_ALL=C"), strings.NewReader(source)
	output, _ := command.CombinedOutput() // its errors are the answer
	return string(output)
}

// compilersError returns the first error that the C compiler finds in a unit, or "".
// It explains itself better than the parser, and always gives the line.
func compilersError(unit Unit) string {
	for line := range strings.Lines(compile(unit, "")) {
		place, cause, found := strings.Cut(strings.Replace(line, "fatal error", "error", 1), ": error: ")
		if found && strings.Contains(place, ":") && place[0] != '<' {
			return place + ": " + strings.TrimSpace(cause)
		}
	}
	return ""
}

// misreadTypes returns the spellings of the types that the compiler gives another size than
// the table does. The parser passes over some attributes, such as mode and an enum's packed.
func misreadTypes(table *wrappers.Table, unit Unit) map[string]bool {
	var checks strings.Builder
	asked := map[string]bool{"struct": true, "union": true, "enum": true} // C cannot name these
	for _, function := range table.Functions {
		for _, t := range typesOf(&function) {
			for ; t != nil; t = t.Pointee {
				if size := table.SizeOf(*t); size > 0 && t.Class != wrappers.Pointer && !asked[t.Spelling] {
					asked[t.Spelling] = true
					fmt.Fprintf(&checks, "_Static_assert(sizeof(%s) == %d, \"misread(%[1]s)\");\n", t.Spelling, size)
				}
			}
		}
	}
	misread := map[string]bool{}
	for _, match := range regexp.MustCompile(`error: static.assert.*misread\((.+)\)`).FindAllStringSubmatch(compile(unit, checks.String()), -1) {
		misread[match[1]] = true
	}
	return misread
}

func typesOf(function *wrappers.Function) []*wrappers.Type {
	types := []*wrappers.Type{&function.Result}
	for i := range function.Params {
		types = append(types, &function.Params[i].Type)
	}
	return types
}

// leaveOutMisread omits the functions that pass such a type, and stops pointers short of one.
func leaveOutMisread(table *wrappers.Table, unit Unit) {
	misread := misreadTypes(table, unit)
	var kept []wrappers.Function
	for _, function := range table.Functions {
		types := typesOf(&function)
		if i := slices.IndexFunc(types, func(t *wrappers.Type) bool { return misread[t.Spelling] }); i >= 0 {
			omission := wrappers.Omission{Name: function.Name, Reason: "the size of " + types[i].Spelling + " depends on an attribute that is not supported"}
			table.Omitted = wrappers.Union(table.Omitted, []wrappers.Omission{omission})
			continue
		}
		for _, t := range types {
			if t.Pointee != nil && misread[t.Pointee.Spelling] {
				t.Pointee = nil
			}
		}
		kept = append(kept, function)
	}
	table.Functions = kept
}
