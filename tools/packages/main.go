// Command packages builds gpublame's tarball, Debian package and Python wheel. Each
// has the same static binary, which carries its C prebuilt for an old glibc.
// `make packages` runs it, in the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

const summary = "Profiler that blames CUDA programs' waits and idle GPU time on their causes"

// contents is what the packages are made from.
type contents struct {
	source
	arch    architecture
	binary  []byte
	notices []byte // the licences of what is linked into the binary
	shared  []file // by their paths below a prefix such as /usr
}

type file struct {
	path       string
	data       []byte
	executable bool
}

// format is a kind of package. Its name has a %s for the version.
type format struct {
	name  string
	write func(io.Writer, contents) error
}

func main() {
	arch := flag.String("arch", runtime.GOARCH, "amd64 or arm64")
	folder := flag.String("o", "build/packages", "the folder for the packages")
	flag.Parse()
	if err := build(*arch, *folder); err != nil {
		fmt.Fprintln(os.Stderr, "packages:", err)
		os.Exit(1)
	}
}

func build(archName, folder string) error {
	arch, known := architectures[archName]
	if !known {
		return fmt.Errorf("there are packages for amd64 and arm64, but not for %q", archName)
	}
	scratch, err := os.MkdirTemp("", "gpublame-packages-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	c, err := gather(arch, scratch)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var group errgroup.Group
	for _, f := range formats(arch) {
		group.Go(func() error { return f.save(folder, c) })
	}
	return group.Wait()
}

func formats(arch architecture) []format {
	return []format{
		{"gpublame-%s-linux-" + arch.name + ".tar.gz", writeTarball},
		{"gpublame_%s_" + arch.name + ".deb", writeDeb},
		{"gpublame-%s-" + wheelTag(arch) + ".whl", writeWheel},
	}
}

// save replaces the packages of other versions, so that a glob finds only this one.
func (f format) save(folder string, c contents) error {
	earlier, _ := filepath.Glob(filepath.Join(folder, fmt.Sprintf(f.name, "*")))
	for _, path := range earlier {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	path := filepath.Join(folder, fmt.Sprintf(f.name, c.version))
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := errors.Join(f.write(out, c), out.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Println(path)
	return nil
}

// output runs a command with more in its environment, and lets its complaints through.
func output(env []string, words ...string) ([]byte, error) {
	command := exec.Command(words[0], words[1:]...)
	command.Env, command.Stderr = append(os.Environ(), env...), os.Stderr
	printed, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(words, " "), err)
	}
	return printed, nil
}
