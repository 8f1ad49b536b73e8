package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

func checkDeepBinding(t *testing.T, record recorder) {
	host := harness.Compile(t, "cases/deep_host.c", "-rdynamic", "-ldl")
	plugin := library(t, "deep_plugin")
	for name, path := range map[string]string{
		"bound lazily":      plugin,
		"bound at once":     library(t, "deep_plugin", "-Wl,-z,now,-z,relro", "-fno-plt"),
		"in a constructor":  library(t, "deep_plugin", "-DEARLY"),
		"with no _init":     library(t, "deep_plugin", "-nostartfiles"),
		"in its dependency": harness.CompileFiles(t, "outer", map[string][]byte{"outer.c": []byte("int unused;")}, "-shared", "-fPIC", "-Wl,--no-as-needed", plugin),
	} {
		t.Run(name, func(t *testing.T) {
			run := record(t, host, path).Succeed()
			if run.Stdout != "the plugin's\n" {
				t.Errorf("the library lost its own function: %v", run)
			}
			wantSum(t, run.Profile, "syncs", "play cuStreamSynchronize", 5)
			wantKernelTime(t, run, "play cuLaunchKernel heavy", 40)
		})
	}
}

//gpublame:also arm64-ci
func TestALibraryLoadedWithDeepBindingIsSeen(t *testing.T) {
	t.Parallel()
	checkDeepBinding(t, harness.Record)
}

func TestDeepBindingOnHardware(t *testing.T) {
	needGPU(t)
	checkDeepBinding(t, recordOnGPU)
}

func TestARuntimeLoadedWithDeepBindingIsSeen(t *testing.T) {
	t.Parallel()
	const source = `#include <sim_runtime.h>
const char *plugin_run(void) { return cudaDeviceSynchronize() || cudaDeviceSynchronize() ? "failed" : "done"; }`
	host, simulation := harness.Compile(t, "cases/deep_host.c", "-rdynamic", "-ldl"), harness.Simulation(t)
	for _, runtime := range [][]string{simulation.LinkSharedRuntime(), simulation.LinkStaticRuntime()} {
		plugin := harness.CompileFiles(t, "plugin", map[string][]byte{"plugin.c": []byte(source)}, append(runtime, "-shared", "-fPIC")...)
		wantSum(t, harness.Record(t, host, plugin).Succeed().Profile, "syncs", "plugin_run", 2)
	}
}

func TestAChildOfAnotherUserStartsQuietlyAndIsMentioned(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	t.Parallel()
	run := harness.Record(t, cases(t, "other_user"), "start_children").With("LD_PRELOAD=libm.so.6").Succeed()
	if strings.Contains(run.Stdout, "libgpublame") && !strings.Contains(run.Stderr, "ld.so") {
		t.Skip("every user can read the cache")
	}
	if run.Stdout != strings.Repeat("[libm.so.6]\n", 4) || strings.Contains(run.Stderr, "ld.so") {
		t.Errorf("want four children with the user's own LD_PRELOAD, and no complaint: %v", run)
	}
	wantNotice(t, run.Profile, "another user")
}

func TestAChildOfAnotherUserThatLoadsTheDriverIsALoss(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	harness.Slow(t)
	t.Parallel()
	// The test's own folders are closed to other users.
	folder, err := os.MkdirTemp("", "driver")
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(folder) })
		err = os.Chmod(folder, 0o755)
	}
	driver := filepath.Join(folder, "libcuda.so.1")
	if err = errors.Join(err, os.WriteFile(driver, harness.ReadFile(t, harness.Simulation(t).LinkDriver()[0]), 0o644)); err != nil {
		t.Fatal(err)
	}
	harness.Retry(t, func() error {
		run := harness.Record(t, cases(t, "other_user"), "start_cuda_child", driver).Succeed()
		if !slices.ContainsFunc(run.Profile.Totals.Losses, func(loss event.Loss) bool { return loss.Kind == event.StrayPrograms }) {
			return fmt.Errorf("want the child counted as a loss: %v", run)
		}
		return nil
	})
}
