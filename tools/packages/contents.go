package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"gpublame/tools/links"
)

const (
	docFolder = "share/doc/gpublame/"
	manFolder = "share/man/man1/"
	zshFolder = "share/zsh/site-functions/"
)

func gather(arch architecture, scratch string) (c contents, err error) {
	c.arch = arch
	if c.source, err = readSource(); err != nil {
		return c, err
	}
	binary, err := arch.buildBinary(scratch, c.source)
	if err != nil {
		return c, err
	}
	if c.binary, err = os.ReadFile(binary); err != nil {
		return c, err
	}
	if c.notices, err = licences(arch); err != nil {
		return c, err
	}
	c.shared = []file{{path: docFolder + noticesName, data: c.notices}}

	for _, completion := range []struct{ shell, path string }{
		{"bash", "share/bash-completion/completions/gpublame"},
		{"fish", "share/fish/vendor_completions.d/gpublame.fish"},
		{"zsh", zshFolder + "_gpublame"},
	} {
		script, err := arch.run(nil, binary, "completion", completion.shell)
		if err != nil {
			return c, err
		}
		c.shared = append(c.shared, file{path: completion.path, data: script})
	}

	pages := filepath.Join(scratch, "man")
	environment := append(architectures[runtime.GOARCH].goEnv(), fmt.Sprint("SOURCE_DATE_EPOCH=", c.time.Unix()))
	if _, err := output(environment, "go", "run", "-trimpath", "-tags", "manual", "./cmd/gpublame", "manual", "--man", pages); err != nil {
		return c, err
	}
	paths, _ := fs.Glob(os.DirFS(pages), "*.1")
	if err := c.share(os.DirFS(pages), paths, manFolder); err != nil {
		return c, err
	}
	return c, c.shareManual(os.DirFS("."), strings.Split(git("ls-files", "README.md", "CHANGELOG.md", "docs", "examples"), "\n"))
}

// shareManual adds some files and all that they link to, so that no link is dead in a package.
func (c *contents) shareManual(repository fs.FS, paths []string) error {
	paths, err := links.Follow(repository, paths)
	if err != nil {
		return err
	}
	return c.share(repository, paths, docFolder)
}

func (c *contents) share(from fs.FS, paths []string, folder string) error {
	for _, path := range paths {
		data, err := fs.ReadFile(from, path)
		if err != nil {
			return err
		}
		c.shared = append(c.shared, file{path: folder + path, data: data})
	}
	return nil
}

// tree returns all the files, by their paths below a prefix.
func (c contents) tree() []file {
	return append([]file{{path: "bin/gpublame", data: c.binary, executable: true}}, c.shared...)
}

const noticesName = "THIRD-PARTY-NOTICES"

// licences collects those of Go and of each module in the binary, which ask to go along with it.
func licences(arch architecture) ([]byte, error) {
	listed, err := output(arch.goEnv(), "go", "list", "-deps", "-f",
		`{{if .Standard}}Go{{"\t"}}{{.Root}}{{else if not .Module.Main}}{{.Module.Path}}{{"\t"}}{{.Module.Dir}}{{end}}`, "./cmd/gpublame")
	if err != nil {
		return nil, err
	}
	notices := bytes.NewBufferString("gpublame's binary includes the following software, under these terms.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		name, folder, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if name == "" {
			continue
		}
		var paths []string
		for _, pattern := range []string{"LICEN[CS]E*", "[Ll]icen[cs]e*", "COPYING*", "NOTICE*"} {
			found, _ := filepath.Glob(filepath.Join(folder, pattern))
			paths = append(paths, found...)
		}
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s", name, folder)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(notices, "\n==== %s: %s ====\n\n%s", name, filepath.Base(path), text)
		}
	}
	return notices.Bytes(), nil
}
