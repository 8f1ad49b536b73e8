// Command generate writes the built-in function tables into a folder, and the
// page of the manual that lists them. It reads pinned releases of NVIDIA's
// headers, which it installs from conda-forge with micromamba, unless
// GPUBLAME_CUDA12_INCLUDE, GPUBLAME_CUDA13_INCLUDE and GPUBLAME_NCCL_INCLUDE
// name folders that hold them.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"gpublame/wrappers"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: generate FOLDER PAGE")
		os.Exit(2)
	}
	tables, err := generate(os.Args[1], libraries(), pinnedReleases())
	if err == nil {
		err = os.WriteFile(os.Args[2], page(tables), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// generate writes nothing unless every table could be made.
func generate(folder string, wanted []library, newestFirst []release) ([]wrappers.Table, error) {
	tables := make([]wrappers.Table, len(wanted))
	for i, l := range wanted {
		var err error
		if tables[i], err = l.table(newestFirst); err != nil {
			return nil, fmt.Errorf("%s: %w", l.name, err)
		}
	}
	for _, table := range tables {
		if err := os.WriteFile(filepath.Join(folder, table.Name+".tsv"), []byte(table.Text()), 0o644); err != nil {
			return nil, err
		}
	}
	return tables, nil
}
