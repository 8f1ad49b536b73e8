package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// The linker sets these. Go notes the commit by itself too, unless it is told not to.
var (
	release string // a package's version
	commit  string // with "-dirty" if files had been changed
)

// describeBuild returns the release if there is one, the commit, and what it was built with and for.
func describeBuild() string {
	info, _ := debug.ReadBuildInfo()
	source := cmp.Or(commit, notedCommit(info), "unknown: built outside a clone, or with -buildvcs=false")
	return strings.TrimSpace(fmt.Sprintf("%s commit %s (%s, %s/%s)", release, source, runtime.Version(), runtime.GOOS, runtime.GOARCH))
}

func notedCommit(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	var revision, changes string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			changes = "-dirty"
		}
	}
	return revision + changes
}
