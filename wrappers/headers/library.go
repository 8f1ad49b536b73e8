package headers

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/platform/arch"
	"gpublame/wrappers"
)

// Generated is a user's table, and where it came from.
type Generated struct {
	wrappers.Table
	// Binary is the library's file, or "" if it was not found.
	Binary string
}

// Generate makes the table of a library, given by soname or by path. Of the
// headers that the unit's include, it takes what the library exports, or else
// what seems to be the library's.
func Generate(library string, unit Unit) (Generated, error) {
	if len(unit.Headers) == 0 {
		return Generated{}, fmt.Errorf("name the header of %s", library)
	}
	for _, header := range unit.Headers {
		unit.Include = append(slices.Clip(unit.Include), filepath.Dir(header))
	}
	release, generated := wrappers.Release{Soname: filepath.Base(library)}, Generated{}
	unit.Adopts = func(file, _ string) bool { return seemsToBelong(file, release.Soname) }
	var exports map[string]bool
	for _, path := range candidates(library, unit) {
		found, symbols, err := readBinary(path)
		if err != nil && path == library {
			return generated, err
		}
		if err == nil {
			release, exports, generated.Binary = found, symbols, path
			// The library's own headers may be newer than this copy of it.
			unit.Adopts = func(file, symbol string) bool { return exports[symbol] || isNamedAfter(file, release.Soname) }
			// jpeglib.h, for one, needs stdio.h to be named before it.
			unit.Disowns = func(file, symbol string) bool {
				return isSystemFolder(filepath.Dir(file)) && !unit.Adopts(file, symbol)
			}
			break
		}
	}
	if err := release.Check(); err != nil {
		return generated, err
	}
	if wrappers.KindOf(release.Soname) == wrappers.Driver {
		unit.Headers = append(slices.Clip(unit.Headers), callbackHeader(unit.Include)...)
	}
	described, err := Describe(release, unit)
	if err != nil {
		return generated, err
	}
	generated.Table = described.Table
	leaveOutMisread(&generated.Table, unit)
	if !slices.ContainsFunc(generated.Functions, func(f wrappers.Function) bool { return exports == nil || exports[f.Name] }) {
		err = fmt.Errorf("%s declares no function of %s that can be wrapped; name the headers that do, or use -D for a macro that they need",
			unit.Headers[0], cmp.Or(generated.Binary, release.Soname))
	}
	return generated, err
}

// candidates lists where a library may be.
func candidates(library string, unit Unit) []string {
	if strings.Contains(library, "/") {
		return []string{library}
	}
	folders := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	for _, beside := range []string{".", "../lib", "../lib64"} {
		folders = append(folders, filepath.Join(filepath.Dir(unit.Headers[0]), beside))
	}
	var paths []string
	for _, folder := range append(folders, ".", "/usr/local/lib", arch.Host.Libraries, "/usr/lib64", "/usr/lib") {
		paths = append(paths, cmp.Or(folder, ".")+"/"+library)
	}
	return paths
}

func readBinary(path string) (wrappers.Release, map[string]bool, error) {
	release := wrappers.Release{Soname: filepath.Base(path)}
	file, err := elf.Open(path)
	if err != nil {
		return release, nil, fmt.Errorf("cannot read %s as a shared library: %w", path, err)
	}
	defer func() { _ = file.Close() }()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return release, nil, fmt.Errorf("cannot read the symbols of %s: %w", path, err)
	}
	if sonames, _ := file.DynString(elf.DT_SONAME); len(sonames) > 0 {
		release.Soname = sonames[0]
	}
	exports := map[string]bool{}
	for _, symbol := range symbols {
		// A hidden version is an older form, which the header no longer describes.
		if symbol.Section == elf.SHN_UNDEF || symbol.Section == elf.SHN_ABS || symbol.HasVersion && symbol.VersionIndex.IsHidden() {
			continue
		}
		exports[symbol.Name] = true
		if symbol.Version != "" && symbol.Version != release.Soname && !slices.Contains(release.Versions, symbol.Version) {
			release.Versions = append(release.Versions, symbol.Version)
		}
	}
	slices.Sort(release.Versions)
	return release, exports, nil
}

// seemsToBelong goes by a header's name where many libraries share a folder.
func seemsToBelong(file, soname string) bool {
	folder := filepath.Dir(file)
	shared := isSystemFolder(folder) || exists(filepath.Join(folder, "driver_types.h")) || exists(filepath.Join(folder, "../driver_types.h"))
	return !shared || isNamedAfter(file, soname)
}

func isSystemFolder(folder string) bool {
	return slices.ContainsFunc([]string{"/usr/include/", "/usr/local/include/", "/usr/lib/"}, func(system string) bool {
		return strings.HasPrefix(folder+"/", system)
	})
}

// isNamedAfter holds for cudnn.h, cudnn_ops.h and cudnn/any.h, given libcudnn.so.9.
func isNamedAfter(file, soname string) bool {
	name := strings.TrimPrefix(wrappers.Stem(soname), "lib")
	if wrappers.KindOf(soname) == wrappers.Runtime {
		name = "cuda_runtime"
	}
	base := filepath.Base(file)
	return base == name+".h" || strings.HasPrefix(base, name+"_") && name != "cuda" || filepath.Base(filepath.Dir(file)) == name
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// callbackHeader finds CUPTI's numbers for the driver's functions, which tie a launch to its work.
func callbackHeader(folders []string) []string {
	for _, folder := range folders {
		for _, beside := range []string{".", "../extras/CUPTI/include"} {
			if path := filepath.Join(folder, beside, "cupti_driver_cbid.h"); exists(path) {
				return []string{path}
			}
		}
	}
	return nil
}
