package collect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// This file makes the environment variables that the preloaded library reads.

// Env returns the settings that lead the preloaded library to this collector.
func (c *Collector) Env() []string {
	settings := append(c.peers.Env(c.functions.roles[1:]),
		"GPUBLAME_RANK_VARIABLES="+strings.Join(c.rankVariables, ":"),
		"GPUBLAME_RANGE="+c.window.Range, "GPUBLAME_CONTROL="+strconv.Itoa(int(c.window.control(c.began))))
	if c.light {
		settings = append(settings, "GPUBLAME_LIGHT=1")
	} else {
		settings = append(settings, "GPUBLAME_LIGHT=", "GPUBLAME_CUPTI_FOLDERS="+cuptiFolders())
	}
	return append(settings, c.peers.InjectNVTX(c.library)...)
}

// cuptiFolders lists where the library should look for CUPTI, once the program's
// own copy and the loader's search path have failed.
func cuptiFolders() string {
	roots := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	if nvcc, err := exec.LookPath("nvcc"); err == nil {
		roots = append(roots, filepath.Dir(filepath.Dir(nvcc)))
	}
	roots = append(roots, "/usr/local/cuda*", "/opt/cuda")
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots, filepath.Join(home, ".local"))
	}
	var folders []string
	for _, root := range roots {
		if !filepath.IsAbs(root) {
			continue
		}
		for _, below := range []string{"lib64", "lib", "extras/CUPTI/lib64", "lib/python3*/*-packages/nvidia/*/lib"} {
			copies, _ := filepath.Glob(filepath.Join(root, below, "libcupti.so.1?"))
			for _, path := range copies {
				if folder := filepath.Dir(path); !slices.Contains(folders, folder) && !strings.Contains(folder, ":") {
					folders = append(folders, folder)
				}
			}
		}
	}
	return strings.Join(folders, ":")
}

// CheckCUPTISetting reports a GPUBLAME_CUPTI that the library could not load.
func CheckCUPTISetting() error {
	path := os.Getenv("GPUBLAME_CUPTI")
	if path == "" || path == "none" {
		return nil
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() || !filepath.IsAbs(path) {
		return fmt.Errorf("GPUBLAME_CUPTI is %q; it must be the absolute path of a libcupti.so, or \"none\"", path)
	}
	return nil
}
