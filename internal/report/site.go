package report

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/pprof/profile"
)

// site is the place in the user's code that stands for a stack.
type site struct {
	function string
	file     string // its source file
	line     int64
	module   string // set only where there is no file
}

func (s site) anyLine() site {
	s.line = 0
	return s
}

func (s site) String() string {
	switch module := path.Base(s.module); {
	case s.file != "":
		// The file is shown anyway, so the name need not repeat it.
		function, _, _ := strings.Cut(s.function, " ("+path.Base(s.file)+")")
		if s.line == 0 {
			return path.Base(s.file) + " " + function
		}
		return fmt.Sprintf("%s:%d %s", path.Base(s.file), s.line, function)
	case s.function == "":
		return "unknown code"
	case s.module != "" && !strings.Contains(s.function, module):
		return s.function + " in " + module
	}
	return s.function
}

// What is not the user's code. Libraries are known by module, their inlined
// parts by header or namespace, and a static runtime by its functions' names.
var (
	libraryModule = regexp.MustCompile(`^(` +
		`lib(cuda|cudart|cupti|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc|nvJitLink|nvidia|gpublame|` +
		`c|m|dl|rt|pthread|gomp|gcc_s|stdc\+\+|c\+\+|c\+\+abi)[._-]|ld-|linux-vdso|\[vdso\])`)
	libraryFile = regexp.MustCompile(`^/usr/(include|lib/gcc)/|/include/(c\+\+|crt|cccl|cuda|cub|thrust)/|` +
		`/(cuda[-\d.]*|targets/[^/]+-linux)/(bin/\.\./)?include/|(^|/)cuda_runtime(_api)?\.h$|\.cudafe1\.`)
	libraryNamespace = regexp.MustCompile(`^(std|__gnu_cxx|thrust|cub|cuda::std|at|c10|torch|xla|pybind11)::`)
	// Array frameworks, the code that they generate, and Python's standard library.
	frameworkPath = regexp.MustCompile(`-packages/(torch|functorch|jax|jaxlib|jax_[^/]+|cupy|cupyx|cupy_backends|triton|numpy|nvidia|cuda)/|` +
		`/torchinductor_[^/]+/|/\.triton/cache/|^<(frozen |eval_with_key>)|/lib(torch|c10|python3)[^/]*$|/bin/python[\d.]*t?$`)
	pythonLibrary   = regexp.MustCompile(`/lib(64)?/python3\.\d+t?/`)
	runtimeFunction = regexp.MustCompile(`^((__)?cuda[A-Z]|cu[A-Z]|(__|lib)?cudart|_start$)`)
	// nvcc turns kernel<<<…>>> into a call of a host function of the kernel's
	// name, which calls one of these.
	launchStub = regexp.MustCompile(`(^|::)(__wrapper)?__device_stub_`)
)

// siteFinder remembers which functions are the user's.
type siteFinder struct {
	mine  *regexp.Regexp // nil unless the user has narrowed their code down
	kinds map[functionIn]frameKind
}

type functionIn struct {
	function *profile.Function
	mapping  *profile.Mapping
}

type frameKind uint8

const (
	userFrame  frameKind = iota
	otherFrame           // the user's by default, but not by their patterns
	libraryFrame
	stubFrame
)

func newSiteFinder(mine []string) *siteFinder {
	return &siteFinder{mine: minePattern(mine), kinds: map[functionIn]frameKind{}}
}

// of returns the innermost frame of the user's that has a source file. Failing
// that it returns the user's innermost, and failing that the innermost of all.
func (f *siteFinder) of(stack []*profile.Location) site {
	var (
		innermost, withoutSource, other site
		stub                            string // the name of the frame before, if that is a launch stub
	)
	for _, location := range stack {
		for _, line := range location.Line {
			here := site{function: line.Function.Name, file: line.Function.Filename, line: line.Line}
			if here.file == "" && location.Mapping != nil {
				here.module = location.Mapping.File
			}
			if innermost.function == "" {
				innermost = here
			}
			kind := f.kind(functionIn{line.Function, location.Mapping})
			switch {
			case kind == stubFrame:
				stub = here.function
				continue
			case kind == libraryFrame || isKernelOf(stub, here.function):
			case kind == userFrame && (here.file != "" || f.mine != nil):
				return here
			case here.file != "":
				other = cmp.Or(other, here)
			case withoutSource.function == "":
				withoutSource = here
			}
			stub = ""
		}
	}
	return cmp.Or(other, withoutSource, innermost)
}

func (f *siteFinder) kind(in functionIn) frameKind {
	kind, ok := f.kinds[in]
	if !ok {
		kind = classify(in.function, in.mapping)
		if f.mine != nil && kind != stubFrame {
			if f.mine.MatchString(in.function.Filename) || in.function.Filename == "" && in.mapping != nil && f.mine.MatchString(in.mapping.File) {
				kind = userFrame
			} else if kind == userFrame {
				kind = otherFrame
			}
		}
		f.kinds[in] = kind
	}
	return kind
}

func classify(function *profile.Function, mapping *profile.Mapping) frameKind {
	switch {
	case launchStub.MatchString(function.Name):
		return stubFrame
	case mapping != nil && libraryModule.MatchString(path.Base(mapping.File)),
		libraryNamespace.MatchString(function.Name),
		libraryFile.MatchString(function.Filename),
		isFramework(function.Filename), mapping != nil && isFramework(mapping.File),
		function.Filename == "" && (mapping == nil || runtimeFunction.MatchString(function.Name)):
		return libraryFrame
	}
	return userFrame
}

func isFramework(file string) bool {
	return frameworkPath.MatchString(file) || pythonLibrary.MatchString(file) && !strings.Contains(file, "-packages/")
}

// minePattern matches the paths that end in one of the globs, or lie in a folder
// that does. A star matches slashes too.
func minePattern(globs []string) *regexp.Regexp {
	if len(globs) == 0 {
		return nil
	}
	wildcards := strings.NewReplacer(`\*`, `.*`, `\?`, `.`)
	var patterns []string
	for _, glob := range globs {
		glob = strings.ToValidUTF8(path.Clean(glob), "?")
		if strings.HasPrefix(glob+"/", "./") || strings.HasPrefix(glob+"/", "../") {
			glob, _ = filepath.Abs(glob)
		}
		patterns = append(patterns, wildcards.Replace(regexp.QuoteMeta(glob)))
	}
	return regexp.MustCompile(`(^|/)(` + strings.Join(patterns, "|") + `)(/|$)`)
}

// isKernelOf reports whether a launch stub is that of the kernel with this
// name. A stub's name holds the kernel's symbol or, for a template, its name.
func isKernelOf(stub, function string) bool {
	if stub == "" {
		return false
	}
	name, _, _ := strings.Cut(function, "<")
	name = name[strings.LastIndex(name, ":")+1:]
	name, _, _ = strings.Cut(name, " ")
	stub, _, _ = strings.Cut(stub, "<")
	return strings.Contains(stub, fmt.Sprint(len(name), name)) || strings.HasSuffix(stub, "__device_stub_"+name)
}
