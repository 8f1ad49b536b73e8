package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fileSystems make a nameless file as those with O_TMPFILE do, and as NFS does.
var fileSystems = map[string]func(string, fs.FileMode) (*os.File, error){"tmpfile": CreateNameless, "no tmpfile": createUnlinked}

func start(t *testing.T, path, content string) *File {
	t.Helper()
	return startIn(t, nil, path, content)
}

func startIn(t *testing.T, create func(string, fs.FileMode) (*os.File, error), path, content string) *File {
	t.Helper()
	f, err := Create(path, Module)
	must(t, err)
	t.Cleanup(f.Discard)
	if create != nil {
		must(t, f.file.Close())
		f.file, err = create("./", 0o666)
		must(t, err)
	}
	_, err = io.WriteString(f, content)
	must(t, err)
	return f
}

// wantTree compares the content of every regular file below the current folder.
func wantTree(t *testing.T, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			got[path] = string(content)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("files = %v, want %v", got, want)
	}
}

func wantFailure(t *testing.T, err error, path, cause string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path+": ") || !strings.Contains(err.Error(), cause) {
		t.Errorf("error = %v, want one that names %s and says %q", err, path, cause)
	}
}

func TestNothingShowsUntilCommitAndTheReplacedFileIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	first := start(t, "a b", "1")
	wantTree(t, nil)
	must(t, first.Commit())
	wantTree(t, map[string]string{"a b": "1"})

	start(t, "a b", "discarded").Discard()
	wantTree(t, map[string]string{"a b": "1"})

	must(t, start(t, "a b", "2").Commit())
	must(t, start(t, "a b", "3").Commit())
	wantTree(t, map[string]string{"a b": "3", "a b.old": "2"})
}

func TestFileSystemWithoutTmpfile(t *testing.T) {
	t.Chdir(t.TempDir())
	f := startIn(t, createUnlinked, "out", "1")
	wantTree(t, nil)
	must(t, f.Commit())
	wantTree(t, map[string]string{"out": "1"})
}

func TestARevealedFileGrowsInPlaceAndOutlastsItsWriter(t *testing.T) {
	for name, create := range fileSystems {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, start(t, "out", "earlier").Commit())
			f := startIn(t, create, "out", "")
			f.Reserve(1 << 20)
			_, _ = io.WriteString(f, "1")
			must(t, f.Reveal())
			_, _ = io.WriteString(f, "2")
			f.Discard()
			wantTree(t, map[string]string{"out": "12", "out.old": "earlier"})
		})
	}
}

func TestReaderNeverSeesAMissingOrPartialFile(t *testing.T) {
	t.Chdir(t.TempDir())
	content := strings.Repeat("x", 10_000)
	must(t, start(t, "out", content).Commit())
	done := make(chan struct{})
	var reader errgroup.Group
	reader.Go(func() error {
		for {
			if got, err := os.ReadFile("out"); err != nil || len(got) != len(content) {
				return errors.Join(err, fmt.Errorf("read %d bytes, want %d", len(got), len(content)))
			}
			select {
			case <-done:
				return nil
			default:
			}
		}
	})
	for range 50 {
		must(t, start(t, "out", content).Commit())
	}
	close(done)
	must(t, reader.Wait())
}

func TestUmaskIsRespected(t *testing.T) {
	t.Chdir(t.TempDir())
	defer unix.Umask(unix.Umask(0o027))
	must(t, start(t, "out", "").Commit())
	info, err := os.Stat("out")
	must(t, err)
	if got := info.Mode().Perm(); got != 0o640 {
		t.Errorf("mode = %o, want 640", got)
	}
}

func TestAPrivateFileStaysPrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("out", nil, 0o600))
	must(t, start(t, "out", "").Commit())
	info, err := os.Stat("out")
	must(t, err)
	if got := info.Mode().Perm(); got != 0o600 {
		t.Errorf("mode = %o, want 600", got)
	}
}

func TestLinksAreWrittenThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("store/deep", 0o755))
	must(t, os.Symlink("store/deep", "shortcut"))
	must(t, os.Symlink("../real", "store/deep/link")) // dangling at first
	must(t, os.Symlink("shortcut/link", "out"))
	must(t, start(t, "out", "1").Commit())
	must(t, start(t, "out", "2").Commit())
	wantTree(t, map[string]string{"store/real": "2", "store/real.old": "1"})
}

func TestPipesAndDescriptorsAreWrittenDirectly(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, unix.Mkfifo("pipe", 0o600))
	pipe, err := os.OpenFile("pipe", os.O_RDONLY|unix.O_NONBLOCK, 0)
	must(t, err)
	must(t, start(t, "pipe", "piped").Commit())
	if got, err := io.ReadAll(pipe); string(got) != "piped" {
		t.Errorf("the pipe gave %q, %v; want %q", got, err, "piped")
	}
	must(t, pipe.Close())

	redirected, err := os.Create("stdout")
	must(t, err)
	must(t, start(t, fmt.Sprint("/dev/fd/", redirected.Fd()), "direct").Commit())
	must(t, redirected.Close())
	wantTree(t, map[string]string{"stdout": "direct"})
}

func TestFailedWriteIsNotCommitted(t *testing.T) {
	t.Chdir(t.TempDir())
	f := start(t, "out", "12")
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
	_, err := io.WriteString(f, "34")
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))
	wantFailure(t, err, "out", "file too large")
	wantFailure(t, f.Commit(), "out", "file too large")
	wantTree(t, nil)
}

func TestLateFailureLosesNeitherFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, start(t, "out", "1").Commit())
	f := start(t, "out", "2")
	must(t, os.Mkdir("out.old", 0o755))
	must(t, f.Commit())
	wantTree(t, map[string]string{"out": "1", f.Path(): "2"})

	// This name has no room for a tag.
	long := strings.Repeat("n", 254)
	f = start(t, long, "3")
	must(t, os.WriteFile(long, []byte("4"), 0o644))
	err := f.Commit()
	_, saved, _ := strings.Cut(fmt.Sprint(err), "the output is in ./")
	if content, _ := os.ReadFile(saved); string(content) != "3" {
		t.Errorf("after the error %v, the output is lost", err)
	}
}

func TestBadPathsAreNamedAtTheStart(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("file.old", 0o755))
	must(t, os.WriteFile("file", nil, 0o644))
	must(t, os.Symlink("loop", "loop"))
	for path, cause := range map[string]string{
		"":                       "the name is empty",
		"missing/out":            "the folder missing/ does not exist",
		"missing/":               "the folder missing/ does not exist",
		"file.old":               "it is a folder",
		"file":                   "cannot keep the present file as file.old: it is a folder",
		"file/out":               "not a directory",
		"loop":                   "too many levels of symbolic links",
		strings.Repeat("n", 300): "file name too long",
	} {
		_, err := Create(path, Module)
		wantFailure(t, err, path, cause)
	}
}

func TestMissingPermissionIsNamedAtTheStart(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Chmod(".", 0o777))
	must(t, os.Mkdir("locked", 0o555))
	must(t, os.WriteFile("protected", nil, 0o444))
	if os.Geteuid() == 0 {
		// This gives up root's power over files, for this thread only.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		must(t, unix.Setfsuid(65534))
		defer func() { must(t, unix.Setfsuid(0)) }()
	}
	for _, path := range []string{"locked/out", "protected"} {
		_, err := Create(path, Module)
		wantFailure(t, err, path, "permission denied")
	}
}

func TestSamePath(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	must(t, os.Mkdir("sub", 0o755))
	must(t, os.WriteFile("file", nil, 0o644))
	must(t, os.Link("file", "hard"))
	must(t, os.Symlink("new", "dangling"))
	must(t, os.Symlink(".", "here"))
	for pair, want := range map[[2]string]bool{
		{"new", folder + "/new"}: true, {"new", "sub/../new"}: true, {"new", "dangling"}: true, {"new", "here/new"}: true,
		{"file", "hard"}: true, {"missing/a", "missing/a"}: true,
		{"new", "sub/new"}: false, {"new", "file"}: false, {"new", "other"}: false,
	} {
		if got := SamePath(pair[0], pair[1]); got != want {
			t.Errorf("SamePath(%q, %q) = %v, want %v", pair[0], pair[1], got, want)
		}
	}
}
