package cbuild

import (
	"os"
	"path/filepath"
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
