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
	"regexp"
	"runtime"
	"slices"
	"strings"

	"modernc.org/cc/v4"

	"gpublame/wrappers"
)

// Unit is what a C file that uses a library would tell its compiler.
type Unit struct {
	// Headers are paths, read in this order. Their functions are described.
	Headers []string
	// Adopts, if set, chooses more functions from the files that those include.
	Adopts func(file, symbol string) bool
	// Disowns, if set, rejects functions of the named headers.
	Disowns func(file, symbol string) bool
	// Include lists the folders searched by #include, before the system's.
	Include []string
	// Defines are macros, as NAME or NAME=VALUE.
	Defines []string
	// Extra is C source with more declarations, read after the headers.
	Extra string
}

// Library is what headers declare.
type Library struct {
	// Table has no name and no releases. Its structs are those that the
	// functions pass by value or through one pointer.
	wrappers.Table
	// Enumerators holds every enumeration constant in scope.
	Enumerators map[string]int64
}

const extraName = "<extra>"

// Parse reads a unit. If it is not valid C, the error gives file, line and cause.
func Parse(unit Unit) (Library, error) {
	own := map[string]bool{extraName: true}
	var sources []cc.Source
	for _, header := range unit.Headers {
		path, err := locate(header)
		if err != nil {
			return Library{}, err
		}
		own[path] = true
		sources = append(sources, cc.Source{Name: path})
	}
	if unit.Extra != "" {
		sources = append(sources, cc.Source{Name: extraName, Value: unit.Extra + "\n"})
	}
	ast, err := translate(unit, sources)
	if err != nil {
		if better := compilersError(unit); better != "" {
			err = errors.New(better)
		}
		return Library{}, err
	}
	d := newDescriber()
	var library Library
	exported := exportedFunctions(ast, func(file, symbol string) bool {
		if own[file] {
			return unit.Disowns == nil || !unit.Disowns(file, symbol)
		}
		return unit.Adopts != nil && filepath.IsAbs(file) && unit.Adopts(file, symbol)
	})
	for _, symbol := range slices.Sorted(maps.Keys(exported)) {
		function, err := d.function(symbol, exported[symbol])
		if err != nil {
			library.Omitted = append(library.Omitted, wrappers.Omission{Name: symbol, Reason: err.Error()})
			continue
		}
		library.Functions = append(library.Functions, function)
	}
	library.Structs, library.Enums = byName(d.structs), byName(d.enums)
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

func translate(unit Unit, sources []cc.Source) (_ *cc.AST, err error) {
	// The parser panics on some invalid declarations, and then gives no position.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: the C parser gave up (%v)", strings.Join(unit.Headers, ", "), cause)
		}
	}()
	// Naming the dialect keeps the compiler's default from selecting other declarations.
	config, err := cc.NewConfig(runtime.GOOS, runtime.GOARCH, "-std=gnu17")
	if err != nil {
		return nil, fmt.Errorf("reading headers needs a C compiler; install one, or name it in CC: %w", err)
	}
	config.Header, config.ABILayout, config.UnsignedEnums = true, true, true
	// The parser knows these on few platforms, but the compiler's own headers use them.
	half := cc.AbiType{Size: 2, Align: 2, FieldAlign: 2}
	config.ABI.Types = maps.Clone(config.ABI.Types)
	maps.Copy(config.ABI.Types, map[cc.Kind]cc.AbiType{cc.Float16: half, cc.BFloat16: half, cc.ComplexFloat16: {Size: 4, Align: 2, FieldAlign: 2}})
	var folders []string
	for _, folder := range unit.Include {
		absolute, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		// As for a compiler, naming a system folder does not move it.
		if !slices.Contains(config.SysIncludePaths, absolute) {
			folders = append(folders, absolute)
		}
	}
	// "@" is the folder of the including file.
	config.IncludePaths = slices.Concat([]string{"@"}, folders, config.IncludePaths)
	config.SysIncludePaths = slices.Concat(folders, config.SysIncludePaths)

	var defines strings.Builder
	for _, define := range unit.Defines {
		name, value, found := strings.Cut(define, "=")
		if !found {
			value = "1"
		}
		fmt.Fprintf(&defines, "#define %s %s\n", name, value)
	}
	ast, err := cc.Translate(config, append([]cc.Source{
		{Name: "<predefined>", Value: config.Predefined},
		{Name: "<builtin>", Value: cc.Builtin},
		{Name: "<defines>", Value: defines.String()},
	}, sources...))
	if err != nil {
		return nil, firstError(err, unit)
	}
	return ast, nil
}

// firstError keeps the first message that has a position; the rest mostly follow from it.
func firstError(all error, unit Unit) error {
	if located := regexp.MustCompile(`(?m)^.+:\d+:\d+: .*`).FindString(all.Error()); located != "" {
		return errors.New(located)
	}
	return fmt.Errorf("%s: %w", strings.Join(unit.Headers, ", "), all)
}

func byName[T any](items map[string]T) []T {
	var sorted []T
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}
