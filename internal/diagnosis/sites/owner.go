package sites

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// owner says whose code a function is.
type owner uint8

const (
	library owner = iota
	launchStub
	user
)

// nvcc turns kernel<<<…>>> into a call of a host function of the kernel's
// name, which calls one of these.
var stubFunction = regexp.MustCompile(`(^|::)(__wrapper)?__device_stub_`)

func ownerOf(f *Function) owner {
	switch {
	case strings.Contains(f.Name, "__device_stub_") && stubFunction.MatchString(f.Name):
		return launchStub
	case f.Known != "", f.File == "" && f.Library == "":
		return library
	}
	return user
}

// isKernelOf reports whether a launch stub is that of the kernel with this
// name. A stub's name holds the kernel's symbol or, for a template, its name.
func isKernelOf(stub, function string) bool {
	name, _, _ := strings.Cut(function, "<")
	name = name[strings.LastIndex(name, ":")+1:]
	name, _, _ = strings.Cut(name, " ")
	stub, _, _ = strings.Cut(stub, "<")
	return strings.Contains(stub, fmt.Sprint(len(name), name)) || strings.HasSuffix(stub, "__device_stub_"+name)
}

// patterns are the globs of --mine.
type patterns []*pattern

type pattern struct {
	*regexp.Regexp
	text    string
	matched bool
}

func compilePatterns(globs []string) patterns {
	var all patterns
	for _, text := range globs {
		glob := path.Clean(text)
		if strings.HasPrefix(glob+"/", "./") || strings.HasPrefix(glob+"/", "../") {
			glob, _ = filepath.Abs(glob)
		}
		all = append(all, &pattern{text: text, Regexp: regexp.MustCompile(`(^|/)` + Wildcards(strings.TrimSuffix(glob, "/")) + `(/|$)`)})
	}
	return all
}

// match reports whether a path ends in one of the globs, or lies in a folder that
// does. A project's folder does not take in the virtual environment inside it.
func (p patterns) match(file string) (matches bool) {
	for _, glob := range p {
		name := file
		if _, installed, ok := strings.Cut(file, packagesFolder); ok && !strings.Contains(glob.String(), "-packages") {
			name = installed
		}
		if glob.MatchString(name) {
			matches, glob.matched = true, true
		}
	}
	return matches
}

// Wildcards turns a glob into a regular expression, in which * stands for any
// text, slashes too, and ? for any one character.
func Wildcards(glob string) string {
	return strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "?")))
}
