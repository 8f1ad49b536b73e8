package sites

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// owner says whose code a function is.
type owner uint8

const (
	library owner = iota
	launchStub
	user
	chosen // the user's, and in a file that they named
)

// What is not the user's code. Libraries are known by module, their inlined
// parts by header or namespace, and a static runtime by its functions' names.
var (
	libraryModule = regexp.MustCompile(`^(` +
		`lib(cuda|cudart|cupti|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|cusparseLt|nccl|nvrtc|nvJitLink|nvidia|gpublame|` +
		`c|m|dl|rt|pthread|gomp|gcc_s|stdc\+\+|c\+\+|c\+\+abi|ffi|torch|c10)[._-]|libpython3|lib(mpi|mpich|open-pal|open-rte|pmix|ucp|uct|ucs|fabric|gloo)[._-]|mca_\w+\.so|python[\d.]*[dt]?$|ld-|linux-vdso|\[vdso\])`)
	libraryFile = regexp.MustCompile(`^/usr/(include|lib/gcc)/|/include/(c\+\+|crt|cccl|cuda|cub|thrust|ATen|c10|torch|pybind11)/|` +
		`/(cuda[-\d.]*|targets/[^/]+-linux)/(bin/\.\./)?include/|(^|/)cuda_runtime(_api)?\.h$|\.cudafe1\.`)
	libraryNamespace = regexp.MustCompile(`^(std|__gnu_cxx|thrust|cub|cuda::std|at|c10|c10d|gloo|torch|xla|pybind11)::`)
	// Array frameworks, installed or in their source tree, and the code that they generate.
	frameworkPath = regexp.MustCompile(`-packages/(torch|functorch|jax|jaxlib|jax_(cuda[^/]*|plugins)|cupy|cupyx|cupy_backends|triton|numpy|mpi4py|nvidia|cuda)/|` +
		`/pytorch/torch/|/torchinductor_[^/]+/|/\.triton/cache/|^<(frozen |eval_with_key>)`)
	standardLibrary = regexp.MustCompile(`/lib(64)?/python3\.\d+t?/`)
	runtimeFunction = regexp.MustCompile(`^((__)?cuda[A-Z]|cu[A-Z]|P?MPI_|(__|lib)?cudart|_start$)`)
	// nvcc turns kernel<<<…>>> into a call of a host function of the kernel's
	// name, which calls one of these.
	stubFunction = regexp.MustCompile(`(^|::)(__wrapper)?__device_stub_`)
)

const packagesFolder = "-packages/" // site-packages, or Debian's dist-packages

func ownerOf(f *Function) owner {
	name := f.Name
	switch {
	case strings.Contains(name, "__device_stub_") && stubFunction.MatchString(name):
		return launchStub
	case libraryNamespace.MatchString(name),
		f.Library != "" && (libraryModule.MatchString(path.Base(f.Library)) || isFramework(f.Library)),
		f.File != "" && (libraryFile.MatchString(f.File) || isFramework(f.File)),
		f.File == "" && (f.Library == "" || runtimeFunction.MatchString(name)):
		return library
	}
	return user
}

func isFramework(file string) bool {
	return frameworkPath.MatchString(file) || !strings.Contains(file, packagesFolder) && standardLibrary.MatchString(file)
}

func frameworkOf(function, origin string) string {
	for _, name := range []string{"torch", "jax", "cupy", "thrust"} {
		if strings.Contains(origin, "/"+name+"/") || strings.Contains(origin, "/lib"+name) || strings.HasPrefix(function, name+"::") {
			return name
		}
	}
	return ""
}

// isKernelOf reports whether a launch stub is that of the kernel with this
// name. A stub's name holds the kernel's symbol or, for a template, its name.
func isKernelOf(stub, function string) bool {
	name, _, _ := strings.Cut(function, "<")
	name = name[strings.LastIndex(name, ":")+1:]
	name, _, _ = strings.Cut(name, " ")
	stub, _, _ = strings.Cut(stub, "<")
	return strings.Contains(stub, fmt.Sprint(len(name), name)) || strings.HasSuffix(stub, "__device_stub_"+name)
}

// patterns are the globs of --mine.
type patterns []*regexp.Regexp

func compilePatterns(globs []string) patterns {
	var all patterns
	for _, glob := range globs {
		glob = path.Clean(glob)
		if strings.HasPrefix(glob+"/", "./") || strings.HasPrefix(glob+"/", "../") {
			glob, _ = filepath.Abs(glob)
		}
		all = append(all, regexp.MustCompile(`(^|/)`+Wildcards(strings.TrimSuffix(glob, "/"))+`(/|$)`))
	}
	return all
}

// match reports whether a path ends in one of the globs, or lies in a folder that
// does. A project's folder does not take in the virtual environment inside it.
func (p patterns) match(file string) bool {
	return slices.ContainsFunc(p, func(glob *regexp.Regexp) bool {
		if _, installed, ok := strings.Cut(file, packagesFolder); ok && !strings.Contains(glob.String(), "-packages") {
			return glob.MatchString(installed)
		}
		return glob.MatchString(file)
	})
}

// Wildcards turns a glob into a regular expression, in which * stands for any
// text, slashes too, and ? for any one character.
func Wildcards(glob string) string {
	return strings.NewReplacer(`\\`, `\\`, `\*`, `.*`, `\?`, `.`).Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "?")))
}
