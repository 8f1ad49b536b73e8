package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

// .ci/install builds real packages, and tries them with dpkg, pip and tar.

func TestVersions(t *testing.T) {
	for _, c := range []struct{ described, commit, want string }{
		{"", "0123abcdef", "0.0.0+20300102030405.g0123abc"},
		{"v1.2.3", "0123abcdef", "1.2.3"},
		{"v1.2.3", "0123abcdef-dirty", "1.2.3+20300102030405.g0123abc.dirty"},
		{"v1.2-7-g0123abc", "0123abcdef", "1.2+20300102030405.g0123abc"},
		{"v2_final", "0123abcdef", "0.0.0+20300102030405.g0123abc"},
	} {
		s := source{commit: c.commit, time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)}
		if got := s.versionAfter(c.described); got != c.want {
			t.Errorf("the version of %s after %q is %s, want %s", c.commit, c.described, got, c.want)
		}
	}
}

func TestAWheelRecordsEachOfItsFiles(t *testing.T) {
	var wheel bytes.Buffer
	if err := writeWheel(&wheel, contents{source: source{version: "1.0"}, arch: architectures["arm64"], binary: []byte("code")}); err != nil {
		t.Fatal(err)
	}
	files, err := zip.NewReader(bytes.NewReader(wheel.Bytes()), int64(wheel.Len()))
	if err != nil {
		t.Fatal(err)
	}
	const recordName = "gpublame-1.0.dist-info/RECORD"
	want := ""
	for _, entry := range files.File[:len(files.File)-1] {
		data, _ := fs.ReadFile(files, entry.Name)
		sum := sha256.Sum256(data)
		want += fmt.Sprintf("%s,sha256=%s,%d\n", entry.Name, strings.TrimRight(base64.URLEncoding.EncodeToString(sum[:]), "="), len(data))
	}
	if got, _ := fs.ReadFile(files, recordName); string(got) != want+recordName+",,\n" {
		t.Errorf("the record is\n%swant\n%s", got, want)
	}
	if got, _ := fs.ReadFile(files, "gpublame-1.0.dist-info/WHEEL"); !bytes.Contains(got, []byte("Tag: py3-none-manylinux_2_28_aarch64\n")) {
		t.Errorf("the wheel describes itself as\n%s", got)
	}
}

func TestCodeForANewerGlibcOrAnotherMachineIsRefused(t *testing.T) {
	needing := func(version string) []byte {
		folder := t.TempDir()
		harness.WriteFile(t, folder, "versions", []byte(version+" { global: *; };"))
		harness.WriteFile(t, folder, "c.c", []byte("void f(void) {}"))
		harness.WriteFile(t, folder, "user.c", []byte("void f(void); void g(void) { f(); }"))
		harness.Bare(t, "cc", "-shared", "-fPIC", "-nostdlib", "c.c", "-Wl,--version-script=versions", "-o", "libmadeup.so").In(folder).Succeed()
		harness.Bare(t, "cc", "-shared", "-fPIC", "-nostdlib", "user.c", "libmadeup.so", "-o", "user.so").In(folder).Succeed()
		data, err := os.ReadFile(filepath.Join(folder, "user.so"))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for version, fits := range map[string]bool{"GLIBC_2.2.5": true, "GLIBC_2.28": true, "GLIBC_2.29": false, "GLIBC_ABI_DT_RELR": false} {
		data := needing(version)
		for name, arch := range architectures {
			if err := arch.checkPortable(data); (err == nil) != (fits && name == runtime.GOARCH) {
				t.Errorf("for %s, a library that needs %s gives the error %v", name, version, err)
			}
		}
	}
}
