package main

import (
	"runtime/debug"
	"testing"
)

func TestTheCommitThatGoNoted(t *testing.T) {
	for modified, want := range map[string]string{"false": "0123abc", "true": "0123abc-dirty"} {
		info := &debug.BuildInfo{Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123abc"}, {Key: "vcs.modified", Value: modified}}}
		if got := notedCommit(info); got != want {
			t.Errorf("with vcs.modified=%s the commit is %q, want %q", modified, got, want)
		}
	}
}
