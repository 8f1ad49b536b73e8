package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gpublame/wrappers"
	"gpublame/wrappers/headers"
)

// driverTable joins the releases, since one driver serves programs built with any of them.
func driverTable(includes []string) (wrappers.Table, error) {
	var units []headers.Unit
	for _, include := range includes {
		units = append(units, everyForm(include, "", "cuda.h", "cudaProfiler.h", "cupti_driver_cbid.h")...)
	}
	library, err := parseAll(units)
	if err != nil {
		return wrappers.Table{}, err
	}
	for i := range library.Functions {
		function := &library.Functions[i]
		function.CUPTIID = uint32(library.Enumerators["CUPTI_DRIVER_TRACE_CBID_"+function.Name])
	}
	return wrappers.Table{Name: "driver", Functions: library.Functions, Structs: library.Structs}, nil
}

func runtimeTable(major int, include string) (wrappers.Table, error) {
	launches, err := compilerLaunches(include)
	if err != nil {
		return wrappers.Table{}, err
	}
	library, err := parseAll(everyForm(include, launches, "cuda_runtime_api.h", "cuda_profiler_api.h"))
	return wrappers.Table{
		Name:          fmt.Sprintf("runtime%d", major),
		SymbolVersion: fmt.Sprintf("libcudart.so.%d", major),
		Functions:     library.Functions,
		Structs:       library.Structs,
	}, err
}

// compilerLaunches returns the declarations of what <<<…>>> calls. They are cut
// out of their header, which is CUDA C++ that a C parser cannot read.
func compilerLaunches(include string) (string, error) {
	source, err := os.ReadFile(filepath.Join(include, "crt", "device_functions.h"))
	if err != nil {
		return "", err
	}
	var declarations strings.Builder
	for _, match := range regexp.MustCompile(`extern "C"([\w\s]+\b__cudaLaunchKernel\w*\([^)]*\);)`).FindAllSubmatch(source, -1) {
		declarations.Write(match[1])
	}
	return declarations.String(), nil
}

// everyForm reads the headers under each macro that changes which symbols they
// declare: as they are, with a default stream per thread, and with the legacy forms.
func everyForm(include, extra string, names ...string) []headers.Unit {
	var paths []string
	for _, name := range names {
		paths = append(paths, filepath.Join(include, name))
	}
	var units []headers.Unit
	for _, defines := range [][]string{nil, {"CUDA_API_PER_THREAD_DEFAULT_STREAM"}, {"__CUDA_API_VERSION_INTERNAL"}} {
		units = append(units, headers.Unit{Headers: paths, Include: []string{include}, Defines: defines, Extra: extra})
	}
	return units
}

func parseAll(units []headers.Unit) (headers.Library, error) {
	var readings []headers.Library
	for _, unit := range units {
		reading, err := headers.Parse(unit)
		if err != nil {
			return headers.Library{}, err
		}
		for _, omission := range reading.Omitted {
			fmt.Fprintf(os.Stderr, "generate: left out %s: %s\n", omission.Name, omission.Reason)
		}
		readings = append(readings, reading)
	}
	return headers.Merge(readings...)
}
