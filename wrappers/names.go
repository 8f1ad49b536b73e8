package wrappers

import (
	"fmt"
	"strings"
)

// BaseName returns the name that a program's source uses for a symbol:
// cuMemcpyDtoH for cuMemcpyDtoH_v2_ptds.
func BaseName(symbol string) string {
	if stem, wide := strings.CutSuffix(symbol, "_v2_64"); wide { // cuBLAS's
		return stem + "_64"
	}
	symbol = strings.TrimSuffix(strings.TrimSuffix(symbol, "_ptsz"), "_ptds")
	stem := strings.TrimRight(symbol, "0123456789")
	if base, versioned := strings.CutSuffix(stem, "_v"); versioned && stem != symbol {
		return base
	}
	return symbol
}

// Stem returns a soname less its ending: libcublas for libcublas.so.13.
func Stem(soname string) string {
	if i := strings.LastIndex(soname, ".so"); i >= 0 {
		return soname[:i]
	}
	return soname
}

// KindOf says how the library with this soname is intercepted.
func KindOf(soname string) Kind {
	switch Stem(soname) {
	case "libcuda":
		return Driver
	case "libcudart":
		return Runtime
	case "libnvToolsExt":
		return Injected
	}
	return Library
}

// Check returns an error if the release cannot be wrapped, or its names cannot go into generated code.
func (r Release) Check() error {
	switch Stem(r.Soname) {
	case r.Soname, "":
		return fmt.Errorf("%.60q is not a soname, such as libcublas.so.13", r.Soname)
	case "libc", "libdl", "libpthread", "librt", "ld-linux-x86-64", "ld-linux-aarch64":
		return fmt.Errorf("%s cannot be wrapped, since the wrappers themselves call it", r.Soname)
	}
	for _, name := range append([]string{r.Soname}, r.Versions...) {
		if !IsIdentifier(strings.NewReplacer(".", "_", "-", "_", "+", "_").Replace(name)) {
			return fmt.Errorf("%.60q may hold only letters, digits and . _ - +", name)
		}
	}
	return nil
}

// IsIdentifier reports whether C could use a name.
func IsIdentifier(name string) bool {
	for i, c := range name {
		if c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}
