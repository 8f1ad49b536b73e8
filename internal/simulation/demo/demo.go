// Package demo builds the example program that `gpublame demo` records, and
// decides whether it will run on this machine's GPU or on the simulation.
package demo

import (
	"context"
	_ "embed"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gpublame/internal/platform/cbuild"
	"gpublame/internal/simulation"
)

var (
	//go:embed c/pipeline.c
	source []byte
	//go:embed python/evaluate.py
	script []byte
)

// A driver that is not kept loaded can take many seconds to start.
const probeTimeout = time.Minute

// Program is the built example.
type Program struct {
	Command   []string
	Env       []string // to add to its environment
	Simulated bool
}

// Build compiles the example. It will run on a real GPU if the machine's driver
// starts and has a device, and otherwise on the simulation. It has a Python part
// if the machine has a Python that gpublame can read.
func Build() (Program, error) {
	installed, path, err := compile("pipeline")
	if err != nil {
		return Program{}, err
	}
	program := Program{Command: []string{path}}
	if !findsRealGPU(path) {
		program.Env, program.Simulated = installed.EnvAlone(), true
	}
	if exec.Command("python3", "-c", "import ctypes, sys; sys.exit(sys.version_info < (3, 9))").Run() != nil {
		return program, nil
	}
	library, err := compileLibrary()
	if err != nil {
		return Program{}, err
	}
	folder, err := cbuild.Build(cbuild.Recipe{Name: "demo-script", Files: map[string][]byte{"evaluate.py": script}})
	program.Command = []string{"python3", filepath.Join(folder, "evaluate.py"), library}
	return program, err
}

// Prebuild builds the programs that packages carry.
func Prebuild() error {
	if _, _, err := compile("pipeline"); err != nil {
		return err
	}
	_, err := compileLibrary()
	return err
}

func compile(name string, flags ...string) (installed simulation.Installation, path string, err error) {
	if installed, err = simulation.Build(); err == nil {
		path, err = installed.Compile(name, map[string][]byte{"pipeline.c": source}, slices.Concat([]string{"-O2", "-g"}, installed.LinkDriver(), flags)...)
	}
	return installed, path, err
}

func compileLibrary() (string, error) {
	_, path, err := compile("libpipeline.so", "-shared", "-fPIC")
	return path, err
}

// findsRealGPU checks the name too, as our own environment may lead to the simulation.
func findsRealGPU(program string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	name, err := exec.CommandContext(ctx, program, "--probe").Output()
	return err == nil && strings.TrimSpace(string(name)) != simulation.DeviceName
}
