// A Go program that ends just after a sync: by returning, or as its argument says.
package main

/*
#include <sim_program.h>

static void __attribute__((noinline)) synced(void) {
  use_device(0);
  CUfunction heavy = find_kernel(load_module(SIM_PTX_HEADER SIM_PTX_KERNEL("heavy")), "heavy");
  for (int i = 0; i < 5; i++) {
    LAUNCH(heavy, 1, 32, NULL, 1);
    CHECK(cuCtxSynchronize());
  }
}
*/
import "C"

import (
	"os"
	"syscall"
	"time"
)

func main() {
	C.synced()
	switch os.Args[len(os.Args)-1] {
	case "os.Exit":
		os.Exit(3)
	case "SIGTERM":
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Minute)
	}
}
