// Package simulation builds a simulated CUDA driver, CUPTI and runtime, which run real
// programs in real time on a machine with no GPU. They have the real libraries'
// ABI, so a program built against them also runs on hardware: the environment
// alone decides which libraries it loads.
package simulation

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/internal/platform/cbuild"
)

// DeviceName is what every simulated device calls itself.
const DeviceName = "gpublame simulated GPU"

//go:embed c
var sources embed.FS

// Installation names the folders of a built simulation.
type Installation struct {
	Include string // sim_cuda.h, sim_cupti.h, sim_runtime.h and sim_program.h
	Driver  string // libcuda.so.1
	CUPTI   string // libcupti.so.13
	Runtime string // libcudart.so.13 and cudart_static.o
}

// Build compiles the simulation, or finds it in the cache.
func Build() (Installation, error) {
	files, err := cbuild.Files(sources)
	if err != nil {
		return Installation{}, err
	}
	var commands [][]string
	for _, part := range []struct {
		folder, output string
		flags          []string
	}{
		{"driver", "libcuda.so.1", []string{"-O2", "-fvisibility=hidden", fmt.Sprintf("-DDEVICE_NAME=%q", DeviceName)}},
		{"cupti", "libcupti.so.13", []string{"-O2", "-fvisibility=hidden", "-Wl,--version-script=c/cupti/exports.map"}},
		// The runtime's private frames must stay on the stack, and have no symbols.
		{"runtime", "libcudart.so.13", []string{"-O1", "-fno-optimize-sibling-calls", "-s", "-Wl,--version-script=c/runtime/exports.map"}},
		{"runtime", "cudart_static.o", []string{"-O1", "-fno-optimize-sibling-calls", "-fvisibility=hidden", "-c"}},
	} {
		inputs, err := fs.Glob(sources, "c/"+part.folder+"/*.c")
		if err != nil {
			return Installation{}, err
		}
		command := slices.Concat([]string{"-D_GNU_SOURCE", "-Ic/include", "-fPIC", "-pthread"}, part.flags, inputs)
		if filepath.Ext(part.output) != ".o" {
			// The libraries start threads, so they can never be unloaded.
			command = append(command, "-shared", "-ldl", "-Wl,-Bsymbolic,-z,defs,-z,nodelete,-soname,"+part.output)
		}
		commands = append(commands, append(command, "-o", "c/"+part.folder+"/"+part.output))
	}
	folder, err := cbuild.Build(cbuild.Recipe{Name: "simulation", Files: files, Stages: [][][]string{commands}})
	if err != nil {
		return Installation{}, err
	}
	inside := func(name string) string { return filepath.Join(folder, "c", name) }
	return Installation{Include: inside("include"), Driver: inside("driver"), CUPTI: inside("cupti"), Runtime: inside("runtime")}, nil
}

// Env returns what to add to the environment to run a program on the simulation.
func (i Installation) Env() []string {
	return libraryPath(i.Driver, i.Runtime, i.CUPTI)
}

// EnvAlone is Env for a machine that may have a real CUPTI, among Python's wheels
// or in GPUBLAME_CUPTI. That one cannot serve the simulated driver.
func (i Installation) EnvAlone() []string {
	return append(i.Env(), "GPUBLAME_CUPTI="+i.LinkCUPTI()[0])
}

// EnvWithoutCUPTI is Env for a machine that has no CUPTI.
func (i Installation) EnvWithoutCUPTI() []string {
	return libraryPath(i.Driver, i.Runtime)
}

func libraryPath(folders ...string) []string {
	if inherited := os.Getenv("LD_LIBRARY_PATH"); inherited != "" {
		folders = append(folders, inherited)
	}
	return []string{"LD_LIBRARY_PATH=" + strings.Join(folders, ":")}
}
