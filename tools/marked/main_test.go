package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestMarksChooseTestsAndMistakesAreErrors(t *testing.T) {
	for source, want := range map[string]string{
		"// Why.\n//\n//gpublame:also arm64 race\nfunc TestA() {}\nfunc TestB() {}\n//gpublame:also race\nfunc TestC() {}": "[./a/b -run ^(TestA|TestC)$]",

		"//gpublame:also arm64\nfunc TestA() {}":      "no test has the mark race",
		"//gpublame:also race rice\nfunc TestA() {}":  "a/b/c_test.go:2:1: rice must be one of",
		"//gpublame:also race\n\nfunc TestA() {}":     "just above a test",
		"//gpublame:also race\nfunc noLongerRun() {}": "just above a test",
	} {
		got := fmt.Sprint(goTestArguments(fstest.MapFS{"a/b/c_test.go": {Data: []byte("package b\n" + source)}}, []string{"race"}))
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", source, got, want)
		}
	}
}

func TestEachMarkIsInUse(t *testing.T) {
	if _, err := goTestArguments(os.DirFS("../.."), marks); err != nil {
		t.Error(err)
	}
}
