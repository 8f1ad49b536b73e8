package cbuild

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestRanksThatStartTogetherBuildOnce(t *testing.T) {
	path, _ := isolate(t)
	var builds atomic.Int32
	var ranks errgroup.Group
	for range 32 {
		ranks.Go(func() error {
			_, err := buildIn(cache{path: path}, "library", func(folder string) error {
				builds.Add(1)
				time.Sleep(100 * time.Millisecond)
				return os.WriteFile(filepath.Join(folder, "result"), nil, 0o600)
			})
			return err
		})
	}
	if err := ranks.Wait(); err != nil || builds.Load() != 1 {
		t.Errorf("%d builds, and the error %v; want one build", builds.Load(), err)
	}
	wantEntries(t, path, 1)
}

func TestOnlyTheFirstBuildSaysThatItCompiles(t *testing.T) {
	t.Setenv(cacheVariable, t.TempDir())
	printed, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = printed
	for range 2 {
		if _, err := Build(Recipe{Name: "word", Files: map[string][]byte{"word.c": []byte("int word;")}, Stages: [][][]string{{{"-c", "word.c"}}}}); err != nil {
			t.Fatal(err)
		}
	}
	if text, _ := os.ReadFile(printed.Name()); strings.Count(string(text), "compiling the word") != 1 {
		t.Errorf("two builds print %q", text)
	}
}
