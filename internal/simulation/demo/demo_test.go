package demo

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/simulation"

	"gpublame/internal/testkit/harness"
)

func build(t *testing.T) Program {
	t.Helper()
	program, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestExampleRunsItsHostAndGPUWorkInTurn(t *testing.T) {
	harness.Slow(t)
	program := build(t)
	command := exec.Command(program.Command[0], program.Command[1:]...)
	command.Env = append(os.Environ(), program.Env...)
	output, err := command.CombinedOutput()
	match := regexp.MustCompile(`^trained for 40 steps in (\d+) ms\n(evaluated 30 batches\n)?$`).FindSubmatch(output)
	if err != nil || match == nil {
		t.Fatalf("the example printed %q and ended with %v", output, err)
	}
	// Each step has 8 ms on the host and 16 ms on the GPU.
	if got, _ := strconv.Atoi(string(match[1])); got < 40*24 {
		t.Errorf("the example took %d ms, want at least %d", got, 40*24)
	}
}

func TestOnlyAWorkingRealDriverIsPreferred(t *testing.T) {
	installed, err := simulation.Build()
	if err != nil {
		t.Fatal(err)
	}
	// The simulated driver under another name stands for a real one.
	driver, err := os.ReadFile(filepath.Join(installed.Driver, "libcuda.so.1"))
	if err != nil {
		t.Fatal(err)
	}
	renamed := strings.ReplaceAll(string(driver), simulation.DeviceName, strings.ToUpper(simulation.DeviceName))
	other := t.TempDir()
	if err := os.WriteFile(filepath.Join(other, "libcuda.so.1"), []byte(renamed), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, folder, devices string
		simulated             bool
	}{
		{"a driver with a device", other, "1", false},
		{"a driver with no device", other, "0", true},
		{"the simulation already in the environment", installed.Driver, "1", true},
	} {
		t.Setenv("LD_LIBRARY_PATH", c.folder)
		t.Setenv("GPUBLAME_SIM_DEVICES", c.devices)
		if got := build(t); got.Simulated != c.simulated || (len(got.Env) > 0) != c.simulated {
			t.Errorf("with %s, Build = %+v, want Simulated %v", c.name, got, c.simulated)
		}
	}
}
