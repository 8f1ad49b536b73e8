// Package headers reads C headers and describes the functions that they declare
// in the terms of package wrappers. The system's C compiler supplies the
// predefined macros and the standard headers. A function that no wrapper could
// forward exactly is listed as omitted, never described approximately.
package headers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"modernc.org/cc/v4"

	"gpublame/wrappers"
)

// Unit is what a C file that uses a library would tell its compiler.
type Unit struct {
	// Headers are paths, read in this order. Only functions that these files
	// declare themselves are described, so name inner headers too.
	Headers []string
	// Include lists the folders searched by #include, before the system's.
	Include []string
	// Defines are macros, as NAME or NAME=VALUE.
	Defines []string
	// Extra is C source with more declarations, read after the headers.
	Extra string
}

// Library is what headers declare. Every list is sorted by name.
type Library struct {
	Functions []wrappers.Function
	// Structs are those that the functions pass by value or through one pointer.
	Structs []wrappers.Struct
	Omitted []Omission
	// Enumerators holds every enumeration constant in scope.
	Enumerators map[string]int64
}

// Omission is an exported function that cannot be wrapped.
type Omission struct {
	Name, Reason string
}

const extraName = "<extra>"

// Parse reads a unit. If it is not valid C, the error gives file, line and cause.
func Parse(unit Unit) (Library, error) {
	own := map[string]bool{extraName: true}
	var includes strings.Builder
	for _, header := range unit.Headers {
		path, err := locate(header)
		if err != nil {
			return Library{}, err
		}
		own[path] = true
		fmt.Fprintf(&includes, "#include \"%s\"\n", path)
	}
	ast, err := translate(unit, includes.String())
	if err != nil {
		return Library{}, err
	}
	d := describer{structs: map[string]wrappers.Struct{}}
	var library Library
	exported := exportedFunctions(ast, own)
	for _, symbol := range slices.Sorted(maps.Keys(exported)) {
		function, err := d.function(symbol, exported[symbol])
		if err != nil {
			library.Omitted = append(library.Omitted, Omission{symbol, err.Error()})
			continue
		}
		library.Functions = append(library.Functions, function)
	}
	library.Structs = byName(d.structs)
	library.Enumerators = enumerators(ast)
	return library, nil
}

// locate returns the name under which the parser will report a header.
func locate(header string) (string, error) {
	info, err := os.Stat(header)
	if err != nil {
		return "", fmt.Errorf("reading a header: %w", err)
	}
	if info.IsDir() {
		return "", fmt.Errorf("%s is a folder, not a header", header)
	}
	return filepath.Abs(header)
}

func translate(unit Unit, includes string) (*cc.AST, error) {
	// Naming the dialect keeps the compiler's default from selecting other declarations.
	config, err := cc.NewConfig(runtime.GOOS, runtime.GOARCH, "-std=gnu17")
	if err != nil {
		return nil, fmt.Errorf("reading headers needs a C compiler; install one, or name it in CC: %w", err)
	}
	config.Header, config.ABILayout, config.UnsignedEnums = true, true, true
	var folders []string
	for _, folder := range unit.Include {
		absolute, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		folders = append(folders, absolute)
	}
	// "@" is the folder of the including file; "/" lets an absolute path resolve.
	config.IncludePaths = slices.Concat([]string{"@"}, folders, config.IncludePaths, []string{"/"})
	config.SysIncludePaths = slices.Concat(folders, config.SysIncludePaths)

	var defines strings.Builder
	for _, define := range unit.Defines {
		name, value, found := strings.Cut(define, "=")
		if !found {
			value = "1"
		}
		fmt.Fprintf(&defines, "#define %s %s\n", name, value)
	}
	ast, err := cc.Translate(config, []cc.Source{
		{Name: "<predefined>", Value: config.Predefined},
		{Name: "<builtin>", Value: cc.Builtin},
		{Name: "<defines>", Value: defines.String()},
		{Name: "<headers>", Value: includes},
		{Name: extraName, Value: unit.Extra + "\n"},
	})
	if err != nil {
		// Later errors mostly follow from the first.
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.New(first)
	}
	return ast, nil
}

func byName[T any](items map[string]T) []T {
	var sorted []T
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}
