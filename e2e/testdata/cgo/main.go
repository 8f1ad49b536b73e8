// A Go program that ends just after a sync: by returning, or as its argument says.
// With "compute" it keeps the GPU waiting.
package main

/*
#include <sim_program.h>

static CUfunction heavy;

static void start(void) {
  use_device(0);
  heavy = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("heavy")), "heavy");
}

static void __attribute__((noinline)) synced(void) {
  LAUNCH(heavy, 1, 32, NULL, 1);
  CHECK(cuCtxSynchronize());
}
*/
import "C"

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

func main() {
	runtime.LockOSThread()
	how := os.Args[len(os.Args)-1]
	C.start()
	for range 5 {
		for began := time.Now(); how == "compute" && time.Since(began) < 20*time.Millisecond; {
		}
		C.synced()
	}
	switch how {
	case "os.Exit":
		os.Exit(3)
	case "SIGTERM":
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Minute)
	}
}
