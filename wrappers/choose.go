package wrappers

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"gpublame/internal/platform/listfile"
)

// Select returns Tables, and those that the choices ask for.
func Select(choices []string) ([]Table, error) { return Choose(Tables(), choices) }

// Choose adds to some tables those that the choices ask for, ordered by Kind. A
// choice is the name of a built-in table, "runtime", "all", or the path of a table's file.
func Choose(tables []Table, choices []string) ([]Table, error) {
	var names []string
	var files []Table
	for _, choice := range choices {
		switch name := strings.ToLower(strings.TrimSpace(choice)); {
		case name == "all":
			// NVBLAS has the names of CPU BLAS.
			names = append(names, slices.DeleteFunc(LibraryNames(), func(name string) bool { return name == "nvblas" })...)
			names = append(names, "driver", "runtime12", "runtime13")
		case name == "runtime":
			names = append(names, "runtime12", "runtime13")
		case slices.Contains(append(LibraryNames(), "driver", "runtime12", "runtime13"), name):
			names = append(names, name)
		case name != "":
			table, err := readTable(strings.TrimSpace(choice))
			if err != nil {
				return nil, err
			}
			files = append(files, table)
		}
	}
	// In any order they give one library, which is built once.
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.ContainsFunc(tables, func(t Table) bool { return t.Name == name })
	})
	tables = Join(tables, append(files, builtins(names...)...))
	if count := CountFunctions(tables); count >= math.MaxUint16 {
		return nil, fmt.Errorf("the tables have %d functions, and at most %d can be wrapped at once", count, math.MaxUint16-1)
	}
	return tables, nil
}

func readTable(path string) (Table, error) {
	const mostBytes = 64 << 20
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Table{}, fmt.Errorf("%q is neither a table's file nor one of all, %s", path, strings.Join(LibraryNames(), ", "))
	}
	if err != nil {
		return Table{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := listfile.Read(file, "a table", mostBytes)
	if err != nil {
		return Table{}, fmt.Errorf("%s: %w", path, err)
	}
	return ParseTable(path, text)
}

// Join returns the tables of both lists, ordered by Kind. A second table of the
// driver or of one runtime only brings its new functions, since blame reads the
// arguments of the others by the built-in description.
func Join(first, second []Table) []Table {
	all := slices.Concat(first, second)
	slices.SortStableFunc(all, func(a, b Table) int { return int(a.Kind) - int(b.Kind) })
	var tables []Table
	for _, table := range all {
		tables = withTable(tables, table)
	}
	return tables
}

func withTable(tables []Table, added Table) []Table {
	for i := range tables {
		known := &tables[i]
		if known.Kind == added.Kind && added.Kind != Library && (added.Kind != Runtime || known.Releases[0].Soname == added.Releases[0].Soname) {
			known.Functions, known.Structs = Union(known.Functions, added.Functions), Union(known.Structs, added.Structs)
			known.Enums = Union(added.Enums, known.Enums)
			return tables
		}
		if added.Kind == Library && known.Kind < Library {
			// One symbol cannot have two wrappers.
			added.Functions = slices.DeleteFunc(added.Functions, func(function Function) bool {
				_, taken := known.Function(function.Name)
				return taken
			})
		}
	}
	return append(tables, added)
}
