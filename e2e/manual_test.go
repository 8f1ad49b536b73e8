package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	fresh := filepath.Join(t.TempDir(), "commands.md")
	harness.Gpublame(t, "manual", "--markdown", fresh).Succeed()
	if !bytes.Equal(harness.ReadFile(t, fresh), harness.ReadFile(t, harness.Path(t, "docs", "commands.md"))) {
		t.Error("docs/commands.md is stale; run go generate ./cmd/gpublame")
	}
}

func TestEachCommandHasAManPageWithItsFlags(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.Gpublame(t, "manual", "--man", folder).Succeed()
	listed := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(harness.Gpublame(t, "--help").Succeed().Stdout, -1)
	if len(listed) < 10 {
		t.Fatal("--help lists only", listed)
	}
	for _, match := range listed {
		if match[1] == "help" {
			continue
		}
		path := filepath.Join(folder, "gpublame-"+match[1]+".1")
		page := strings.ReplaceAll(string(harness.ReadFile(t, path)), `\-`, "-")
		help := harness.Gpublame(t, match[1], "--help").Succeed().Stdout
		for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[\w-]+)`).FindAllStringSubmatch(help, -1) {
			if flag[1] != "--help" && !strings.Contains(page, flag[1]+`\fR`) {
				t.Errorf("the page of %s lacks %s:\n%s", match[1], flag[1], page)
			}
		}
		if _, err := exec.LookPath("groff"); err == nil {
			if complaints := harness.Bare(t, "groff", "-man", "-Tutf8", "-ww", "-z", path).Succeed().Stderr; complaints != "" {
				t.Error(complaints)
			}
		}
	}
}
