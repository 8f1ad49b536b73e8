package sites

import (
	"path"
	"slices"
	"strings"
	"sync"

	"gpublame/internal/knowledge"
)

const packagesFolder = "-packages/" // site-packages, or Debian's dist-packages

// knownLibrary is an entry of knowledge/frameworks.txt.
type knownLibrary struct {
	name                                     string
	isFramework                              bool
	packages, modules, namespaces            []string
	program, path, unpackaged, symbol, entry knowledge.Pattern
}

var knownLibraries = sync.OnceValue(func() (all []knownLibrary) {
	for _, e := range knowledge.Table("frameworks") {
		all = append(all, knownLibrary{
			e.Head, e.Kind == "framework", e.Words("package"), e.Words("module"), e.Words("namespace"),
			e.Pattern("program"), e.Pattern("path"), e.Pattern("unpackaged"), e.Pattern("symbol"), e.Pattern("entry"),
		})
	}
	return all
})

// packageOf returns the installed package that a file is part of, or "".
func packageOf(file string) string {
	i := strings.LastIndex(file, packagesFolder)
	if i < 0 {
		return ""
	}
	name, _, _ := strings.Cut(file[i+len(packagesFolder):], "/")
	return name
}

// hasFile is for a source file or a module.
func (l *knownLibrary) hasFile(file string) bool {
	installed := packageOf(file)
	return l.path.Matches(file) || installed == "" && l.unpackaged.Matches(file) ||
		slices.ContainsFunc(l.packages, func(glob string) bool { matches, _ := path.Match(glob, installed); return matches })
}

func (l *knownLibrary) hasModule(module string) bool {
	base := path.Base(module)
	end := strings.IndexAny(base, "._-")
	return end > 0 && slices.Contains(l.modules, base[:end]) || l.program.Matches(base) || l.hasFile(module)
}

// libraryIndex remembers the first library that claims each file, since thousands of functions share one.
type libraryIndex struct{ files, modules map[string]int }

func firstClaim(known map[string]int, file string, claims func(*knownLibrary, string) bool) int {
	first, seen := known[file]
	if !seen {
		all := knownLibraries()
		for first < len(all) && (file == "" || !claims(&all[first], file)) {
			first++
		}
		known[file] = first
	}
	return first
}

// of returns nil for the user's code.
func (x libraryIndex) of(f *Function) *knownLibrary {
	all := knownLibraries()
	first := min(firstClaim(x.files, f.File, (*knownLibrary).hasFile), firstClaim(x.modules, f.Library, (*knownLibrary).hasModule))
	for i := range all {
		inNamespace := func(namespace string) bool {
			rest, found := strings.CutPrefix(f.Name, namespace)
			return found && strings.HasPrefix(rest, "::")
		}
		if i == first || slices.ContainsFunc(all[i].namespaces, inNamespace) || f.File == "" && all[i].symbol.Matches(f.Name) {
			return &all[i]
		}
	}
	return nil
}
