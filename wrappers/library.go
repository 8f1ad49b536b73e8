package wrappers

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/cbuild"
)

//go:embed preload
var handWritten embed.FS

const libraryName = "libgpublame.so"

// Numbered lists the functions of the tables in the order that the library
// numbers them, from 1.
func Numbered(tables []Table) []Function {
	var functions []Function
	for _, table := range tables {
		functions = append(functions, table.Functions...)
	}
	return functions
}

// BuildLibrary returns the path of the library to preload, compiling it unless
// it is cached. The first table must be the driver's.
func BuildLibrary(tables []Table) (string, error) {
	sources, err := fs.Sub(handWritten, "preload")
	if err != nil {
		return "", err
	}
	files, err := cbuild.Files(sources)
	if err != nil {
		return "", err
	}
	generated, err := render(tables)
	if err != nil {
		return "", fmt.Errorf("cannot generate the wrappers: %w", err)
	}
	maps.Copy(files, generated)

	var compile [][]string
	link := []string{"-shared", "-o", libraryName, "-Wl,--version-script=" + versionScript, "-Wl,-z,defs,-z,now,-z,nodelete"}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		stem, isSource := strings.CutSuffix(name, ".c")
		if !isSource {
			continue
		}
		optimize := []string{"-O2", "-g1"}
		if _, isGenerated := generated[name]; isGenerated {
			// There is little to optimize in a wrapper, and there are thousands.
			optimize = []string{"-O1", "-foptimize-sibling-calls"}
		}
		compile = append(compile, append(optimize, "-std=gnu11", "-fPIC", "-fvisibility=hidden", "-fasynchronous-unwind-tables",
			"-fno-stack-protector", "-pthread", "-pipe", "-c", name))
		link = append(link, stem+".o")
	}
	folder, err := cbuild.Build(cbuild.Recipe{
		Name:   "library",
		Files:  files,
		Stages: [][][]string{compile, {append(link, "-pthread", "-ldl")}},
	})
	return filepath.Join(folder, libraryName), err
}
