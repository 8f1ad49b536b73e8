// Package demo builds the example program that `gpublame demo` records, and
// decides whether it will run on this machine's GPU or on the simulation.
package demo

import (
	"context"
	_ "embed"
	"os/exec"
	"strings"
	"time"

	"gpublame/internal/sim"
)

//go:embed c/pipeline.c
var source string

// A driver that is not kept loaded can take many seconds to start.
const probeTimeout = time.Minute

// Program is the built example.
type Program struct {
	Path      string
	Env       []string // to add to its environment
	Simulated bool
}

// Build compiles the example. It will run on a real GPU if the machine's driver
// starts and has a device, and otherwise on the simulation.
func Build() (Program, error) {
	simulation, err := sim.Build()
	if err != nil {
		return Program{}, err
	}
	flags := append([]string{"-O2", "-g"}, simulation.LinkDriver()...)
	path, err := simulation.Compile("pipeline", map[string][]byte{"pipeline.c": []byte(source)}, flags...)
	if err != nil {
		return Program{}, err
	}
	if findsRealGPU(path) {
		return Program{Path: path}, nil
	}
	return Program{Path: path, Env: simulation.Env(), Simulated: true}, nil
}

// findsRealGPU checks the name too, as our own environment may lead to the simulation.
func findsRealGPU(program string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	name, err := exec.CommandContext(ctx, program, "--probe").Output()
	return err == nil && strings.TrimSpace(string(name)) != sim.DeviceName
}
