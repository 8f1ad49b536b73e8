package wrappers

import (
	"embed"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"gpublame/internal/platform/cbuild"
)

//go:embed preload standalone tracing
var handWritten embed.FS

// sourcesIn returns the hand-written C of a folder, by file name. The caller owns the map.
func sourcesIn(folder string) (files map[string][]byte) {
	tree, err := fs.Sub(handWritten, folder)
	if err == nil {
		files, err = cbuild.Files(tree)
	}
	if err != nil {
		panic("the built-in sources are damaged: " + err.Error())
	}
	return files
}

// routerSources come with every flavor.
func routerSources() map[string][]byte {
	files := sourcesIn("preload")
	maps.DeleteFunc(files, func(name string, _ []byte) bool {
		return !slices.Contains([]string{"libraries.h", "libraries.c", "disguise.c"}, name)
	})
	return files
}

func tracingSources() map[string][]byte {
	files := sourcesIn("preload")
	maps.DeleteFunc(files, recordingOnly)
	maps.Copy(files, sourcesIn("tracing"))
	return files
}

// recordingOnly reports whether a source of record's library is one that tracing does without.
// What the others ask of these is in tracing/trace_absent.c.
func recordingOnly(name string, _ []byte) bool {
	stem, _, _ := strings.Cut(strings.TrimSuffix(name, ".c"), "_")
	return path.Ext(name) == ".c" &&
		slices.Contains([]string{"autograd", "call", "capture", "cupti", "escape", "mirror", "nvtx", "python", "sampler", "signals", "stacks", "window"}, stem)
}

func standaloneSources() map[string][]byte {
	files := sourcesIn("preload")
	maps.DeleteFunc(files, func(name string, _ []byte) bool {
		return path.Ext(name) != ".h" && !slices.Contains([]string{"clock.c", "injection.c", "loader.c", "lookup.c", "objects.c"}, name)
	})
	maps.Copy(files, sourcesIn("standalone"))
	return files
}
