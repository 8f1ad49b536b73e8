// Command generate writes the built-in function tables into the folder that it
// is given. It reads pinned releases of NVIDIA's headers, which it installs from
// conda-forge with micromamba, unless GPUBLAME_CUDA12_INCLUDE and
// GPUBLAME_CUDA13_INCLUDE name folders that hold them.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"gpublame/wrappers"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: generate FOLDER")
		os.Exit(2)
	}
	if err := generate(os.Args[1], pinnedReleases()); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// generate writes nothing unless every table could be made.
func generate(folder string, newestFirst []release) error {
	var tables []wrappers.Table
	var includes []string
	for _, release := range newestFirst {
		include, err := release.includeFolder()
		if err != nil {
			return err
		}
		runtime, err := runtimeTable(release.major, include)
		if err != nil {
			return fmt.Errorf("the runtime of CUDA %d: %w", release.major, err)
		}
		tables, includes = append(tables, runtime), append(includes, include)
	}
	driver, err := driverTable(includes)
	if err != nil {
		return fmt.Errorf("the driver: %w", err)
	}
	for _, table := range append(tables, driver) {
		if err := os.WriteFile(filepath.Join(folder, table.Name+".tsv"), []byte(table.Text()), 0o644); err != nil {
			return err
		}
	}
	return nil
}
