// Command prebuild compiles all the C that gpublame would on first use, and prints
// it as an archive for cbuild. GPUBLAME_CACHE must name an empty folder. It is a
// program of its own because it has to run as the package's architecture.
package main

import (
	"errors"
	"fmt"
	"os"

	"gpublame/internal/doctor"
	"gpublame/internal/platform/cbuild"
	"gpublame/internal/simulation/demo"
	"gpublame/wrappers"
)

func main() {
	if err := prebuild(os.Getenv("GPUBLAME_CACHE")); err != nil {
		fmt.Fprintln(os.Stderr, "prebuild:", err)
		os.Exit(1)
	}
}

func prebuild(cache string) error {
	if cache == "" {
		return errors.New("GPUBLAME_CACHE is not set; run make packages")
	}
	for _, build := range []func() error{wrappers.Prebuild, demo.Prebuild, doctor.Prebuild} {
		if err := build(); err != nil {
			return err
		}
	}
	return cbuild.Export(cache, os.Stdout)
}
