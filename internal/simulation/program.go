package simulation

import (
	"maps"
	"path/filepath"
	"slices"

	"gpublame/internal/platform/cbuild"
)

// The link flags record only each library's soname, and no folder to look in.

// LinkDriver returns the flags that link a program to libcuda.so.1.
func (i Installation) LinkDriver() []string {
	return []string{filepath.Join(i.Driver, "libcuda.so.1")}
}

// LinkCUPTI returns the flags that link a program to libcupti.so.13.
func (i Installation) LinkCUPTI() []string {
	return []string{filepath.Join(i.CUPTI, "libcupti.so.13")}
}

// LinkSharedRuntime returns the flags that link a program to libcudart.so.13.
func (i Installation) LinkSharedRuntime() []string {
	return []string{filepath.Join(i.Runtime, "libcudart.so.13")}
}

// LinkStaticRuntime returns the flags that put the runtime inside a program.
func (i Installation) LinkStaticRuntime() []string {
	return []string{filepath.Join(i.Runtime, "cudart_static.o"), "-ldl"}
}

// Compile builds the .c files among files into a cached program, and returns its
// path. The flags come last, so they can include those of the Link methods.
func (i Installation) Compile(name string, files map[string][]byte, flags ...string) (string, error) {
	// Builds run in a scratch folder. The sources get a lasting one first, so
	// that the paths in debug information lead somewhere.
	kept, err := cbuild.Build(cbuild.Recipe{Name: name + "-source", Files: files})
	if err != nil {
		return "", err
	}
	command := []string{"-D_GNU_SOURCE", "-I" + i.Include, "-pthread", "-o", name}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if filepath.Ext(path) == ".c" {
			command = append(command, filepath.Join(kept, path))
		}
	}
	folder, err := cbuild.Build(cbuild.Recipe{Name: name, Stages: [][][]string{{append(command, flags...)}}})
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, name), nil
}
