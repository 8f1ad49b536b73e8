// Package layout holds the tree to the rules of docs/contributing/architecture.md.
package layout

import (
	"os/exec"
	"strings"
	"testing"
)

func TestPackagesDependOnlyOnWhatTheyMay(t *testing.T) {
	for _, rule := range []struct {
		packages  string
		forbidden []string // each with all that is below it, and also through other packages
	}{
		{"gpublame/attribution/event", []string{"gpublame"}},
		{"gpublame/internal/capture/...", []string{"gpublame/pprofout"}},
		{"gpublame/cmd/gpublame", []string{"gpublame/internal/testkit", "gpublame/tools", "gpublame/e2e", "testing"}},
	} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, rule.packages)
		list.Stderr = t.Output()
		listed, err := list.Output()
		if err != nil || len(listed) == 0 {
			t.Fatalf("there is no package %s: %v", rule.packages, err)
		}
		for line := range strings.Lines(string(listed)) {
			names := strings.Fields(line)
			for _, dependency := range names[1:] {
				for _, forbidden := range rule.forbidden {
					if strings.HasPrefix(dependency+"/", forbidden+"/") {
						t.Errorf("%s depends on %s", names[0], dependency)
					}
				}
			}
		}
	}
}
