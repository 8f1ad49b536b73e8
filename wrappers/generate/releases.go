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
	packages []string // from conda-forge
}

// pinnedReleases lists the newest first. Headers are the same for every
// architecture, so those packaged for x86-64 serve on any host.
func pinnedReleases() []release {
	return []release{
		{13, []string{
			"cuda-cudart-dev_linux-64==13.2.51", "cuda-crt-dev_linux-64==13.2.78",
			"cuda-profiler-api==13.2.20", "cuda-cupti-dev==13.2.23",
		}},
		{12, []string{
			"cuda-cudart-dev_linux-64==12.9.79", "cuda-crt-dev_linux-64==12.9.86",
			"cuda-profiler-api==12.9.79", "cuda-cupti-dev==12.9.79",
		}},
	}
}

func (r release) variable() string { return fmt.Sprintf("GPUBLAME_CUDA%d_INCLUDE", r.major) }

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
	folder := filepath.Join(cache, "gpublame-headers", fmt.Sprintf("cuda%d-%x", r.major, pins[:6]))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	return folder, r.install(folder)
}

// install makes the folder appear only once it is complete.
func (r release) install(folder string) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return fmt.Errorf("micromamba is needed to fetch the headers of CUDA %d; install it, or set %s to a folder with the headers of %s",
			r.major, r.variable(), strings.Join(r.packages, ", "))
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
		"--override-channels", "--channel", "conda-forge",
	}, r.packages...)
	if output, err := exec.Command(micromamba, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba could not install the headers of CUDA %d: %w\n%s", r.major, err, output)
	}
	err = os.Rename(filepath.Join(prefix, "targets", "x86_64-linux", "include"), folder)
	if os.IsExist(err) {
		return nil // another run finished first
	}
	return err
}
