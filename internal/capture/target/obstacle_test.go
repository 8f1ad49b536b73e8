package target

import (
	"strings"
	"testing"
)

const ownStatus = "Name:\tgpublame\nUid:\t1000\t1000\t1000\t1000\nGid:\t100\t100\t100\t100\n"

func TestRightsThatDifferFromOursAreNamed(t *testing.T) {
	for status, want := range map[string]Cause{
		ownStatus: "",
		"":        "",
		"Uid:\t1000\t0\t0\t0\nGid:\t100\t100\t100\t100\n":        privileged,
		"Uid:\t1000\t1000\t1000\t1000\nGid:\t100\t5\t5\t5\n":     privileged,
		"Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\n":                   otherUser,
		"Uid:\t1000\t1000\t1000\t1000\nGid:\t7\t7\t7\t7\nEmpty:": "",
	} {
		if got := parseStatus(status).causeBeside(parseStatus(ownStatus)); got != want {
			t.Errorf("the cause for %q is %q, want %q", status, got, want)
		}
	}
}

func FuzzStatusAndInterpreter(f *testing.F) {
	for _, seed := range []string{ownStatus, "Uid: 1\nGid:", "#! /bin/busybox sh\r\n", "#!"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if status := parseStatus(text); status.causeBeside(status) == otherUser {
			t.Errorf("%q is another user than itself", text)
		}
		if path := interpreterOf([]byte(text)); strings.ContainsAny(path, " \n") || path != "" && !strings.HasPrefix(text, "#!") {
			t.Errorf("the interpreter of %q is %q", text, path)
		}
	})
}
