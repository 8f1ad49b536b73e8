package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"gpublame/wrappers"
	"gpublame/wrappers/headers"
)

// library says where a table comes from.
type library struct {
	name string
	// sonames are by release of CUDA. The table joins the releases that have one.
	sonames map[int]string
	// units are the sets of headers that can be included together.
	units [][]string
	// separate, if set, is a package of its own that holds the headers. NCCL's is
	// 330 MB, of which only the headers are kept.
	separate string
}

func both(stem string, in12, in13 int) map[int]string {
	return map[int]string{12: fmt.Sprintf("%s.so.%d", stem, in12), 13: fmt.Sprintf("%s.so.%d", stem, in13)}
}

func libraries() []library {
	runtime := [][]string{{"cuda_runtime_api.h", "cuda_profiler_api.h"}}
	return []library{
		{name: "driver", sonames: both("libcuda", 1, 1), units: [][]string{{"cuda.h", "cudaProfiler.h", "cupti_driver_cbid.h"}}},
		// The majors give one name different signatures, so each has its table.
		{name: "runtime12", sonames: map[int]string{12: "libcudart.so.12"}, units: runtime},
		{name: "runtime13", sonames: map[int]string{13: "libcudart.so.13"}, units: runtime},
		{name: "cublas", sonames: both("libcublas", 12, 13), units: [][]string{{"cublas_v2.h", "cublas_api.h", "cublasXt.h"}, {"cublas.h"}}},
		{name: "cublaslt", sonames: both("libcublasLt", 12, 13), units: [][]string{{"cublas_v2.h", "cublasLt.h"}}},
		{name: "cudnn", sonames: both("libcudnn", 9, 9), units: [][]string{{"cudnn.h", "cudnn_graph.h", "cudnn_ops.h", "cudnn_adv.h", "cudnn_cnn.h"}}},
		{name: "cufft", sonames: both("libcufft", 11, 12), units: [][]string{{"cufft.h", "cufftXt.h"}}},
		{name: "curand", sonames: both("libcurand", 10, 10), units: [][]string{{"curand.h"}}},
		{name: "cusolver", sonames: both("libcusolver", 11, 12), units: [][]string{{"cusolverDn.h", "cusolver_common.h", "cusolverSp.h", "cusolverSp_LOWLEVEL_PREVIEW.h", "cusolverRf.h"}}},
		{name: "cusparse", sonames: both("libcusparse", 12, 12), units: [][]string{{"cusparse.h"}}},
		{name: "nccl", sonames: map[int]string{13: "libnccl.so.2"}, units: [][]string{{"nccl.h"}}, separate: "nccl==2.32.3.1"},
		{name: "nvblas", sonames: both("libnvblas", 12, 13), units: [][]string{{"nvblas.h"}}},
		{name: "nvjpeg", sonames: both("libnvjpeg", 12, 13), units: [][]string{{"nvjpeg.h"}}},
		{name: "nvml", sonames: both("libnvidia-ml", 1, 1), units: [][]string{{"nvml.h"}}},
		{name: "nvrtc", sonames: both("libnvrtc", 12, 13), units: [][]string{{"nvrtc.h"}}},
		{name: "nvtx", sonames: both("libnvToolsExt", 1, 1), units: [][]string{{
			"nvtx3/nvToolsExt.h", "nvtx3/nvToolsExtCuda.h", "nvtx3/nvToolsExtCudaRt.h", "nvtx3/nvToolsExtSync.h",
		}}},
	}
}

func (l library) table(newestFirst []release) (wrappers.Table, error) {
	var readings []headers.Library
	var releases []wrappers.Release
	for _, r := range newestFirst {
		soname, has := l.sonames[r.major]
		if !has {
			continue
		}
		include, err := l.includeFolders(r)
		if err != nil {
			return wrappers.Table{}, err
		}
		for _, names := range l.units {
			unit := headers.Unit{Include: include}
			for _, name := range names {
				unit.Headers = append(unit.Headers, filepath.Join(include[0], name))
			}
			reading, err := headers.Describe(wrappers.Release{Soname: soname}, unit)
			if err != nil {
				return wrappers.Table{}, err
			}
			readings = append(readings, reading)
		}
		if !slices.ContainsFunc(releases, func(known wrappers.Release) bool { return known.Soname == soname }) {
			releases = append(releases, wrappers.Release{Soname: soname})
		}
	}
	table := headers.Merge(readings...).Table
	table.Name, table.Kind, table.Releases = l.name, readings[0].Kind, releases
	// Blame needs every call of these.
	if table.Kind < wrappers.Library && len(table.Omitted) > 0 {
		return table, fmt.Errorf("%s cannot be wrapped: %s", table.Omitted[0].Name, table.Omitted[0].Reason)
	}
	return table, nil
}

// includeFolders returns first the folder with the library's own headers.
func (l library) includeFolders(r release) ([]string, error) {
	toolkit, err := r.includeFolder()
	if err != nil || l.separate == "" {
		return []string{toolkit}, err
	}
	own, err := release{major: r.major, name: l.name, packages: []string{l.separate}}.includeFolder()
	return []string{own, toolkit}, err
}
