package links

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLinksAreFollowedAndDeadOnesNamed(t *testing.T) {
	files := fstest.MapFS{
		"README.md":     {Data: []byte("# Top\n[a](docs/a.md#the---keep-flag-1) [self](#top) [web](https://example.test/x) `[code](no)` [b](docs/a.md#no)\n")},
		"docs/a.md":     {Data: []byte("## The `--keep` flag?\n## The --keep flag\n| A |\n|---|\n| ![x](my%20x.png) [c](../src) [d](gone.md) [up](../README.md#top) [e](../../out) |\n")},
		"docs/my x.png": {}, "src/one.c": {}, "unlinked.md": {},
	}
	reached, err := Follow(files, []string{"README.md"})
	if want := []string{"README.md", "docs/a.md", "docs/my x.png", "src/one.c"}; !slices.Equal(reached, want) {
		t.Errorf("reached %q, want %q", reached, want)
	}
	const want = `docs/a.md links to gone.md: there is no such file
docs/a.md links to ../../out: there is no such file
README.md links to docs/a.md#no: there is no such heading`
	if err == nil || err.Error() != want {
		t.Errorf("the error is:\n%v\nwant:\n%s", err, want)
	}
}

func TestTheRepositoryHasNoDeadLink(t *testing.T) {
	repository := os.DirFS("../..")
	var pages []string
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "build" || name != "." && strings.HasPrefix(name, ".")) {
			return fs.SkipDir
		}
		if isPage(name) {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil || !slices.Contains(pages, "README.md") {
		t.Fatalf("found the pages %q: %v", pages, err)
	}
	if _, err := Follow(repository, pages); err != nil {
		t.Error(err)
	}
}
