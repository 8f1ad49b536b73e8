package outfile

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestWritersThatOverlapAllKeepTheirOutput(t *testing.T) {
	for name, create := range fileSystems {
		for _, want := range []map[string]string{{}, {"out.txt.old": "earlier"}} {
			t.Run(name, func(t *testing.T) {
				t.Chdir(t.TempDir())
				if len(want) > 0 {
					must(t, start(t, "out.txt", "earlier").Commit())
				}
				var files []*File
				for i := range 8 {
					files = append(files, startIn(t, create, "out.txt", fmt.Sprint(i)))
				}
				var writers errgroup.Group
				for _, f := range files {
					writers.Go(f.Commit)
				}
				must(t, writers.Wait())
				for i, f := range files {
					if isRenamed := f.Path() != "out.txt"; want[f.Path()] != "" || isRenamed != strings.Contains(f.Notice(), f.Path()) {
						t.Errorf("writer %d has the name %s, and the notice %q", i, f.Path(), f.Notice())
					}
					want[f.Path()] = fmt.Sprint(i)
				}
				wantTree(t, want)
			})
		}
	}
}

func TestAFileThatIsStillGrowingIsNotReplaced(t *testing.T) {
	for name, create := range fileSystems {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			first := startIn(t, create, "out", "1")
			must(t, first.Reveal())
			second := start(t, "out", "2")
			must(t, second.Commit())
			must(t, first.Commit())
			wantTree(t, map[string]string{"out": "1", "out." + runTag(1): "2"})
		})
	}
}

func TestDraftsPushOutOnlyOneFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, start(t, "out", "earlier").Commit())
	f := start(t, "out", "final")
	for _, draft := range []string{"first", "second"} {
		must(t, f.Draft(func(out io.Writer) error {
			_, err := io.WriteString(out, draft)
			return err
		}))
		wantTree(t, map[string]string{"out": draft, "out.old": "earlier"})
	}
	wantFailure(t, f.Draft(func(io.Writer) error { return io.ErrShortWrite }), "out", "short write")
	wantTree(t, map[string]string{"out": "second", "out.old": "earlier"})
	must(t, f.Commit())
	wantTree(t, map[string]string{"out": "final", "out.old": "earlier"})
}

func TestOnlyAFileOfTheSameKindIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, content := range []string{
		"import torch\n", "# Notes\nThe job ran for 3 days.\n", "TODO  buy a GPU\n", "{\n  \"version\": 1,\n  \"name\": \"app\"\n}\n",
		"<!doctype html>\n<title>Home</title>", "\x7fELF", "\x1f\x8b\x08\x00", "name\tcount\n", "int main() { cudaFree(0); }\n",
		"1/100 loss=0.3\n2/100 loss=0.2\n", "pip install cudnn\n", "It ran for 3 hours on the GPU today.\n", `{"pid":7,"tid":7,"name":"step"}`,
	} {
		must(t, os.WriteFile("mine", []byte(content), 0o644))
		for _, kind := range []Kind{Profile, Recording, Timeline, Report, TraceLog, AllowList, FunctionTable} {
			_, err := Create("mine", kind)
			wantFailure(t, err, "mine", "mine exists, and is not "+kind.name)
		}
	}

	const list = "train.py  step  cudaMemcpy  100\n"
	must(t, os.Rename("mine", "list.old"))
	must(t, os.WriteFile("list", []byte(list), 0o644))
	_, err := Create("list", AllowList)
	wantFailure(t, err, "list", "list.old exists, and is not an allow-list")
}

func TestAnEmptyFileIsReplacedButNotKept(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("out", nil, 0o644))
	must(t, os.WriteFile("out.old", []byte("earlier"), 0o644))
	f, err := Create("out", Profile)
	must(t, err)
	_, _ = io.WriteString(f, "new")
	must(t, f.Commit())
	wantTree(t, map[string]string{"out": "new", "out.old": "earlier"})
}
