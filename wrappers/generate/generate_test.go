package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/wrappers"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
}

// useTinyToolkit makes a release read headers shaped like CUDA's.
func useTinyToolkit(t *testing.T, r release, driver, compiler string) {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("reading headers needs a C compiler")
	}
	folder := t.TempDir()
	for name, text := range map[string]string{
		"cuda.h":              driver,
		"cudaProfiler.h":      "",
		"cupti_driver_cbid.h": "enum { CUPTI_DRIVER_TRACE_CBID_cuWork = 5, CUPTI_DRIVER_TRACE_CBID_cuWork_v2 = 9 };",
		"cuda_runtime_api.h": `
			#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
			#define cudaWork cudaWork_ptsz
			#endif
			int cudaWork(void);`,
		"cuda_profiler_api.h":    "",
		"crt/device_functions.h": "template <class T> T twice(T);\n" + compiler,
	} {
		writeFile(t, filepath.Join(folder, name), text)
	}
	t.Setenv(r.variable(), folder)
}

func TestEveryFormOfEveryReleaseReachesItsTable(t *testing.T) {
	releases, output := pinnedReleases(), t.TempDir()
	useTinyToolkit(t, releases[0], `
		int cuWork_v2(long n);
		#ifdef __CUDA_API_VERSION_INTERNAL
		int cuWork(int n);
		#endif`,
		"extern \"C\" int __cudaGetKernel(void);\nextern \"C\"  int __cudaLaunchKernel(\n int kernel\n);")
	useTinyToolkit(t, releases[1], "int cuRetired(void);", "")
	if _, err := generate(output, libraries()[:3], releases); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"driver":    "libcuda.so.1 cuRetired#0 cuWork#5 cuWork_v2#9",
		"runtime12": "libcudart.so.12 cudaWork#0 cudaWork_ptsz#0",
		"runtime13": "libcudart.so.13 __cudaLaunchKernel#0 cudaWork#0 cudaWork_ptsz#0",
	} {
		text, err := os.ReadFile(filepath.Join(output, name+".tsv"))
		if err != nil {
			t.Fatal(err)
		}
		table, err := wrappers.ParseTable(name, string(text))
		if err != nil {
			t.Fatal(err)
		}
		got := table.Releases[0].Soname
		for _, function := range table.Functions {
			got += fmt.Sprintf(" %s#%d", function.Name, function.CUPTIID)
		}
		if got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestNothingIsWrittenIfReleasesDisagree(t *testing.T) {
	releases, output := pinnedReleases(), t.TempDir()
	useTinyToolkit(t, releases[0], "int cuWork(long n);", "")
	useTinyToolkit(t, releases[1], "int cuWork(int n);", "")
	_, err := generate(output, libraries()[:3], releases)
	if want := "driver: cuWork cannot be wrapped: it has two signatures: i32(i64) and i32(i32)"; err == nil || err.Error() != want {
		t.Errorf("generate = %v, want %s", err, want)
	}
	if written, _ := os.ReadDir(output); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}

func TestHeadersAreInstalledOnceAndOnlyWhole(t *testing.T) {
	r, bin := release{12, "cuda12", []string{"headers==1"}}, t.TempDir()
	mkdir, err := exec.LookPath("mkdir")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv(r.variable(), "")
	t.Setenv("PATH", bin)
	if _, err := r.includeFolder(); err == nil || !strings.Contains(err.Error(), "micromamba is needed") || !strings.Contains(err.Error(), r.variable()) {
		t.Errorf("without micromamba: %v, want both remedies", err)
	}

	micromamba := filepath.Join(bin, "micromamba")
	install := "#!/bin/sh\nwhile [ \"$1\" != --prefix ]; do shift; done\n" + mkdir + " -p \"$2/targets/x86_64-linux/include/crt\"\n"
	writeFile(t, micromamba, install+"echo disk full; exit 1")
	if _, err := r.includeFolder(); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Errorf("after a failed installation: %v, want its output", err)
	}
	for _, script := range []string{install, "#!/bin/sh\necho ran again; exit 1"} {
		writeFile(t, micromamba, script)
		folder, err := r.includeFolder()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(filepath.Join(folder, "crt")); err != nil {
			t.Error(err)
		}
		if kept, _ := os.ReadDir(filepath.Dir(folder)); len(kept) != 1 {
			t.Errorf("the cache holds %v, want one folder", kept)
		}
	}
}
