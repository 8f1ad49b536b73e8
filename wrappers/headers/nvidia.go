package headers

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpublame/wrappers"
)

// Describe makes the table of one release of a library. It knows under which
// macros NVIDIA's headers declare further symbols, and what they hide from C.
func Describe(release wrappers.Release, unit Unit) (Library, error) {
	stem := wrappers.Stem(release.Soname)
	unit.Extra += hiddenFromC(stem, unit)
	var readings []Library
	for _, defines := range forms(stem) {
		form := unit
		form.Defines = slices.Concat(unit.Defines, defines)
		reading, err := Parse(form)
		if err != nil {
			return Library{}, err
		}
		readings = append(readings, reading)
	}
	library := Merge(readings...)
	library.Name, library.Kind, library.Releases = strings.TrimPrefix(stem, "lib"), wrappers.KindOf(release.Soname), []wrappers.Release{release}
	library.findCallbackIDs()
	return library, nil
}

// forms lists the sets of macros that change which symbols a library's headers declare.
func forms(stem string) [][]string {
	switch stem {
	case "libcuda", "libcudart":
		return [][]string{nil, {"CUDA_API_PER_THREAD_DEFAULT_STREAM"}, {"__CUDA_API_VERSION_INTERNAL"}}
	case "libnvidia-ml":
		return [][]string{nil, {"NVML_NO_UNVERSIONED_FUNC_DEFS"}}
	case "libcusparse":
		return [][]string{{"CUSPARSE_ENABLE_EXPERIMENTAL_API"}}
	case "libnvToolsExt":
		return [][]string{{"NVTX_NO_IMPL"}}
	}
	return [][]string{nil}
}

// hiddenFromC returns the declarations of C functions that only C++ gets to see:
// what <<<…>>> calls, and those that take half-precision numbers.
func hiddenFromC(stem string, unit Unit) string {
	const halves = "typedef struct __half __half; typedef struct __nv_bfloat16 __nv_bfloat16;\n"
	const takesHalves = `\s+\w+\([^;{}()]*\b__(?:half|nv_bfloat16)\b[^;{}()]*\);)`
	switch stem {
	case "libcudart":
		return cutOut(unit, "crt/device_functions.h", "", `extern "C"([\w\s]+\b__cudaLaunchKernel\w*\([^)]*\);)`)
	case "libcublas":
		return cutOut(unit, "cublas_api.h", halves, `(cublasStatus_t CUBLASWINAPI`+takesHalves)
	case "libcusparse":
		return cutOut(unit, "cusparse.h", halves, `(cusparseStatus_t CUSPARSEAPI`+takesHalves)
	}
	return ""
}

// cutOut finds a pattern's first group in a file that lies beside the unit's first header.
func cutOut(unit Unit, file, preamble, pattern string) string {
	// Where the file is missing, so are the functions.
	source, _ := os.ReadFile(filepath.Join(filepath.Dir(unit.Headers[0]), file))
	var declarations strings.Builder
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
		declarations.WriteString(preamble)
		declarations.Write(match[1])
	}
	return declarations.String()
}

func (l *Library) findCallbackIDs() {
	for i := range l.Functions {
		function := &l.Functions[i]
		switch l.Kind {
		case wrappers.Driver:
			function.CUPTIID = uint32(l.Enumerators["CUPTI_DRIVER_TRACE_CBID_"+function.Name])
		case wrappers.Injected:
			for _, module := range []string{"CORE", "CORE2", "CUDA", "CUDART", "SYNC"} {
				if id, found := l.Enumerators["NVTX_CBID_"+module+"_"+strings.TrimPrefix(function.Name, "nvtx")]; found {
					function.CUPTIID = uint32(l.Enumerators["NVTX_CB_MODULE_"+module]<<8 | id)
				}
			}
		}
	}
}
