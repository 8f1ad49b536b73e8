package wrappers

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"gpublame/internal/platform/cbuild"
)

// flavor is a kind of preloaded library: what its wrappers do, and the C that they call.
type flavor struct {
	name     string // in the cache and in errors
	fileName string
	header   string            // what the wrappers' files include
	files    map[string][]byte // sources besides those of render
	flags    []string          // for the compiler
	// body writes the statements of a wrapper.
	body func(out *bytes.Buffer, w wrapper, route string)
	// forwardsLibraries means that only the driver and the runtime get a body.
	// The router passes the other libraries' calls on, whatever their signatures.
	forwardsLibraries  bool
	exportsTrampolines bool
}

// recipe says how to build the library for the tables of Select.
func (f flavor) recipe(tables []Table) (cbuild.Recipe, error) {
	generated, err := f.render(tables)
	if err != nil {
		return cbuild.Recipe{}, fmt.Errorf("cannot generate the wrappers: %w", err)
	}
	files := maps.Clone(f.files)
	maps.Copy(files, generated)

	var compile [][]string
	link := []string{"-shared", "-o", f.fileName, "-Wl,--version-script=" + versionScript, "-Wl,-z,defs,-z,now,-z,nodelete"}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var flags []string
		switch _, isGenerated := generated[name]; {
		case filepath.Ext(name) == ".S":
		case filepath.Ext(name) != ".c":
			continue
		case isGenerated:
			// There is little to optimize in a wrapper, and there are thousands.
			flags = f.cFlags("-O1", "-foptimize-sibling-calls")
		default:
			flags = f.cFlags("-O2", "-g1")
		}
		compile, link = append(compile, append(flags, "-c", name)), append(link, name[:len(name)-1]+"o")
	}
	return cbuild.Recipe{Name: f.name, Files: files, Stages: [][][]string{compile, {append(link, "-pthread", "-ldl")}}}, nil
}

func (f flavor) cFlags(optimize ...string) []string {
	return slices.Concat(optimize, f.flags,
		[]string{"-std=gnu11", "-fPIC", "-fvisibility=hidden", "-fasynchronous-unwind-tables", "-fno-stack-protector", "-pthread", "-pipe"})
}

// build returns the path of the library, compiling it unless it is cached.
func (f flavor) build(tables []Table) (string, error) {
	recipe, err := f.recipe(tables)
	if err != nil {
		return "", err
	}
	folder, err := cbuild.Build(recipe)
	return filepath.Join(folder, f.fileName), err
}
