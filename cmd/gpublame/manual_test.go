package main

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"gpublame/internal/testkit/harness"
	"gpublame/tools/manual"
)

func writeManual(t *testing.T, flag, path string) {
	root := rootCommand(nil)
	root.AddCommand(manual.Command())
	if err := call(t, root, "manual", flag, path); err != nil {
		t.Fatal(err)
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "commands.md")
	writeManual(t, "--markdown", fresh)
	if !bytes.Equal(harness.ReadFile(t, fresh), harness.ReadFile(t, harness.Path(t, "docs/reference/commands.md"))) {
		t.Error("docs/reference/commands.md is stale; run go generate ./cmd/gpublame")
	}
}

func TestEachManPageSaysWhatHelpSays(t *testing.T) {
	if _, err := exec.LookPath("groff"); err != nil {
		t.Skip("groff is not installed")
	}
	folder := t.TempDir()
	writeManual(t, "--man", folder)
	for _, command := range rootCommand(nil).Commands() {
		shown := harness.Bare(t, "groff", "-t", "-man", "-Tascii", "-P-cbou", "-rLL=1000n", "-ww", filepath.Join(folder, "gpublame-"+command.Name()+".1")).Succeed()
		wants := []string{command.Short, command.Long, command.Example}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if _, usage := pflag.UnquoteUsage(flag); !flag.Hidden {
				wants = append(wants, "--"+flag.Name, usage)
			}
		})
		words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
		for _, want := range wants {
			if !strings.Contains(words(shown.Stdout), words(want)) {
				t.Errorf("the page of %s lacks %q:\n%s", command.Name(), want, shown.Stdout)
			}
		}
	}
}
