package e2e

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// productStrings returns the string literals of all Go files but the tests.
func productStrings(t *testing.T) (literals []string) {
	err := filepath.WalkDir(harness.Path(t), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source := harness.ReadFile(t, path)
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			if literal, err := strconv.Unquote(text); kind == token.STRING && err == nil {
				literals = append(literals, literal)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return literals
}

func TestEachTroubleshootingHeadingIsStillAMessage(t *testing.T) {
	t.Parallel()
	literals, headings := productStrings(t), 0
	for line := range strings.Lines(string(harness.ReadFile(t, harness.Path(t, "docs/guide/troubleshooting.md")))) {
		heading, isEntry := strings.CutPrefix(line, "### ")
		if !isEntry {
			continue
		}
		headings++
		if !slices.ContainsFunc(literals, func(rest string) bool {
			found := true
			for part := range strings.SplitSeq(heading, "…") {
				if _, rest, found = strings.Cut(rest, strings.TrimSpace(part)); !found {
					break
				}
			}
			return found
		}) {
			t.Errorf("no message in the source has the words %q", strings.TrimSpace(heading))
		}
	}
	if headings == 0 {
		t.Error("the page has no entries")
	}
}
