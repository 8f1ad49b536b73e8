package cbuild

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// Compiler returns the words that run the machine's C compiler.
func Compiler() []string { return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc")) }

// compilerError is a failure that another folder would not mend.
type compilerError struct{ error }

func extraFlags() []string { return strings.Fields(os.Getenv("GPUBLAME_CFLAGS")) }

func (r Recipe) run(folder string, flags []string) error {
	compiler := Compiler()
	executable, err := exec.LookPath(compiler[0])
	if err == nil {
		executable, err = filepath.Abs(executable)
	}
	if err != nil && len(r.Stages) > 0 {
		return compilerError{fmt.Errorf("no C compiler %q was found%s; install gcc, or name a compiler in CC", compiler[0], whyNotPrebuilt())}
	}
	if err := writeFiles(folder, r.Files, 0o600); err != nil {
		return err
	}
	if len(r.Stages) > 0 {
		fmt.Fprintf(os.Stderr, "gpublame: compiling the %s, which takes some seconds the first time only.\n", r.Name)
	}
	for _, stage := range r.Stages {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		// The largest go first, so that no processor is left waiting for one at the end.
		for _, arguments := range slices.SortedStableFunc(slices.Values(stage), func(a, b []string) int { return r.size(b) - r.size(a) }) {
			group.Go(func() error {
				return compile(folder, executable, slices.Concat(compiler[1:], flags, arguments))
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func (r Recipe) size(arguments []string) (bytes int) {
	for _, argument := range arguments {
		bytes += len(r.Files[argument])
	}
	return bytes
}

func compile(folder, compiler string, arguments []string) error {
	command := exec.Command(compiler, arguments...)
	// The usual temporary folder may be full or read-only.
	command.Dir, command.Env = folder, append(os.Environ(), "TMPDIR="+folder, "LC_ALL=C")
	output, err := command.CombinedOutput()
	if err == nil {
		return nil
	}
	for _, full := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT} {
		if strings.Contains(strings.ToLower(string(output)), full.Error()) {
			return full
		}
	}
	return compilerError{fmt.Errorf("%s: %w\n%s", command, err, output)}
}

func writeFiles(folder string, files map[string][]byte, mode fs.FileMode) error {
	for path, content := range files {
		path = filepath.Join(folder, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, mode); err != nil {
			return err
		}
	}
	return nil
}
