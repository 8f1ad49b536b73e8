package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"gpublame/internal/capture/target"
)

// oldestGlibc is the minor version of the oldest glibc that the packages run on.
const oldestGlibc = 28

type architecture struct {
	name    string // Go's and Debian's
	gnu     string
	conda   string
	machine elf.Machine
}

var architectures = map[string]architecture{
	"amd64": {"amd64", "x86_64", "linux-64", elf.EM_X86_64},
	"arm64": {"arm64", "aarch64", "linux-aarch64", elf.EM_AARCH64},
}

func (a architecture) isNative() bool { return a.name == runtime.GOARCH }

func (a architecture) goEnv() []string {
	return []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + a.name}
}

// run runs a static program of this architecture.
func (a architecture) run(env []string, words ...string) ([]byte, error) {
	if !a.isNative() {
		words = append([]string{"qemu-" + a.gnu}, words...)
	}
	return output(env, words...)
}

// sysroot returns a folder with the headers and libraries of the oldest glibc.
func (a architecture) sysroot(scratch string) (string, error) {
	if named := os.Getenv("SYSROOT"); named != "" {
		return filepath.Abs(named)
	}
	wanted := fmt.Sprintf("sysroot_%s=2.%d", a.conda, oldestGlibc)
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", fmt.Errorf("install micromamba, which fetches conda-forge's %s, or name a copy of that in SYSROOT", wanted)
	}
	prefix := filepath.Join(scratch, "conda")
	_, err := output(nil, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", wanted)
	return filepath.Join(prefix, a.gnu+"-conda-linux-gnu", "sysroot"), err
}

// Debian's compilers look among their own glibc's files before the sysroot's, unless
// they are told the folders. Sources are named by their place beside the build's folder.
const compilerScript = `#!/bin/sh
exec $REAL_CC --sysroot="$SYSROOT" -B"$SYSROOT/usr/lib64" -L"$SYSROOT/usr/lib64" -L"$SYSROOT/lib64" \
  -nostdinc -isystem "$($REAL_CC -print-file-name=include)" -isystem "$SYSROOT/usr/include" \
  -ffile-prefix-map="$SYSROOT"= -ffile-prefix-map="${PWD%/*}"=.. -ffile-prefix-map="$PWD"=. "$@"
`

// prebuild returns the archive of compiled C.
func (a architecture) prebuild(scratch string) ([]byte, error) {
	compiler := "cc"
	if !a.isNative() {
		compiler = a.gnu + "-linux-gnu-gcc"
	}
	compiler = cmp.Or(strings.TrimSpace(os.Getenv("CC")), compiler)
	if _, err := exec.LookPath(strings.Fields(compiler)[0]); err != nil {
		return nil, fmt.Errorf("install a C compiler for %s, or name one in CC: %w", a.name, err)
	}
	sysroot, err := a.sysroot(scratch)
	if err != nil {
		return nil, err
	}
	script, program := filepath.Join(scratch, "cc"), filepath.Join(scratch, "prebuild")
	if err := os.WriteFile(script, []byte(compilerScript), 0o700); err != nil {
		return nil, err
	}
	if _, err := output(a.goEnv(), "go", "build", "-trimpath", "-o", program, "./tools/packages/prebuild"); err != nil {
		return nil, err
	}
	archive, err := a.run([]string{
		"CC=" + script, "REAL_CC=" + compiler, "SYSROOT=" + sysroot, "GPUBLAME_CFLAGS=", "GPUBLAME_CACHE=" + filepath.Join(scratch, "cache"),
	}, program)
	if err != nil {
		return nil, err
	}
	return archive, a.checkArchive(archive)
}

func (a architecture) checkArchive(archive []byte) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	for _, entry := range files.File {
		data, err := fs.ReadFile(files, entry.Name)
		if err == nil {
			err = a.checkPortable(data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
	return nil
}

// checkPortable refuses a program or library that the oldest glibc would not load.
func (a architecture) checkPortable(data []byte) error {
	object, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if object.Machine != a.machine {
		return fmt.Errorf("it is built for %v, not for %s; check CC", object.Machine, a.name)
	}
	needs, err := object.DynamicVersionNeeds()
	if err != nil {
		return err
	}
	for _, library := range needs {
		for _, need := range library.Needs {
			var minor int
			if _, err := fmt.Sscanf(need.Dep, "GLIBC_2.%d", &minor); err != nil || minor > oldestGlibc {
				return fmt.Errorf("it needs %s of %s, which glibc 2.%d lacks", need.Dep, library.Name, oldestGlibc)
			}
		}
	}
	return nil
}

// buildBinary returns the path of a gpublame that carries its C.
func (a architecture) buildBinary(scratch string, s source) (string, error) {
	archive, err := a.prebuild(scratch)
	if err != nil {
		return "", err
	}
	archivePath, overlayPath, binary := filepath.Join(scratch, "prebuilt.zip"), filepath.Join(scratch, "overlay.json"), filepath.Join(scratch, "gpublame")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {"internal/platform/cbuild/prebuilt.zip": archivePath}})
	if err != nil {
		return "", err
	}
	if err := cmp.Or(os.WriteFile(archivePath, archive, 0o600), os.WriteFile(overlayPath, overlay, 0o600)); err != nil {
		return "", err
	}
	flags := fmt.Sprintf("%s -s -w -X=main.release=%s -X=main.commit=%s", target.LinkFlag, s.version, s.commit)
	_, err = output(a.goEnv(), "go", "build", "-trimpath", "-overlay", overlayPath, flags, "-o", binary, "./cmd/gpublame")
	return binary, err
}
