package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// release is one version of NVIDIA's headers.
type release struct {
	major    int
	name     string
	packages []string // from conda-forge
}

// pinnedReleases lists the newest first. Headers are the same for every
// architecture, so those packaged for x86-64 serve on any host.
func pinnedReleases() []release {
	return []release{
		{13, "cuda13", []string{
			"cuda-cudart-dev_linux-64==13.2.51", "cuda-crt-dev_linux-64==13.2.78",
			"cuda-profiler-api==13.2.20", "cuda-cupti-dev==13.2.23",
			"libcublas-dev==13.3.0.5", "libcudnn-dev==9.20.0.48", "libcufft-dev==12.2.0.37", "libcurand-dev==10.4.2.51",
			"libcusolver-dev==12.1.0.51", "libcusparse-dev==12.7.9.17", "libnvjpeg-dev==13.0.4.44",
			"cuda-nvml-dev==13.2.51", "cuda-nvrtc-dev==13.2.51", "cuda-nvtx-dev==13.2.20", "cuda-cccl_linux-64==13.2.75",
		}},
		{12, "cuda12", []string{
			"cuda-cudart-dev_linux-64==12.9.79", "cuda-crt-dev_linux-64==12.9.86",
			"cuda-profiler-api==12.9.79", "cuda-cupti-dev==12.9.79",
			"libcublas-dev==12.9.1.4", "libcudnn-dev==9.10.2.21", "libcufft-dev==11.4.1.4", "libcurand-dev==10.3.10.19",
			"libcusolver-dev==11.7.5.82", "libcusparse-dev==12.5.10.65", "libnvjpeg-dev==12.4.0.76",
			"cuda-nvml-dev==12.9.79", "cuda-nvrtc-dev==12.9.86", "cuda-nvtx-dev==12.9.79", "cuda-cccl_linux-64==12.9.27",
		}},
	}
}

func (r release) variable() string { return "GPUBLAME_" + strings.ToUpper(r.name) + "_INCLUDE" }

// includeFolder returns the folder with the release's headers, installing them on first use.
func (r release) includeFolder() (string, error) {
	if folder := os.Getenv(r.variable()); folder != "" {
		return folder, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no place to keep CUDA's headers: %w", err)
	}
	pins := sha256.Sum256([]byte(strings.Join(r.packages, " ")))
	folder := filepath.Join(cache, "gpublame-headers", fmt.Sprintf("%s-%x", r.name, pins[:6]))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	return folder, r.install(folder)
}

// install makes the folder appear only once it is complete.
func (r release) install(folder string) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return fmt.Errorf("micromamba is needed to fetch the headers of %s; install it, or set %s to a folder with the headers of %s",
			r.name, r.variable(), strings.Join(r.packages, ", "))
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(folder), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	prefix := filepath.Join(scratch, "prefix")
	arguments := append([]string{
		"create", "--yes", "--quiet", "--prefix", prefix, "--no-deps", "--platform", "linux-64",
		"--override-channels", "--channel", "conda-forge", "--root-prefix", filepath.Join(scratch, "downloads"),
	}, r.packages...)
	if output, err := exec.Command(micromamba, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba could not install the headers of %s: %w\n%s", r.name, err, output)
	}
	// The toolkit's headers are in the first of these, and cuDNN's and NCCL's in the second.
	joined := filepath.Join(scratch, "joined")
	for _, include := range []string{"targets/x86_64-linux/include", "include"} {
		if _, err := os.Stat(filepath.Join(prefix, include)); err != nil {
			continue
		}
		if err := os.CopyFS(joined, os.DirFS(filepath.Join(prefix, include))); err != nil {
			return err
		}
	}
	err = os.Rename(joined, folder)
	if os.IsExist(err) {
		return nil // another run finished first
	}
	return err
}
