/* A library with the functions of blas.h. RELEASE is its major version. */
#include "blas.h"

#include <pthread.h>
#include <sim_program.h>
#include <sim_runtime.h>

#ifdef SOLVER
int cusolverDnSgetrf(void) { return cublasSdot_v2() + cublasSdot_v2(); }
#else
static cudaKernel_t kernel;

int cublasCreate_v2(void) {
  cudaLibrary_t library;
  CHECK(cudaLibraryLoadData(&library, SIM_PTX_HEADER SIM_PTX_KERNEL("dot"), NULL, NULL, 0, NULL, NULL, 0));
  return cudaLibraryGetKernel(&kernel, library, "dot");
}

SITE void *private_work(void *unused) {
  CHECK(cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&(uint64_t){5000000}}, 0, NULL));
  CHECK(cudaStreamSynchronize(NULL));
  return unused;
}

int cublasSdot_v2(void) { return private_work(NULL) != NULL; }

int cublasSscal_v2(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, private_work, NULL) || pthread_join(thread, NULL);
}

SITE void private_computing(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) COMPUTE(1);
  nanosleep(&(struct timespec){0, 100000000}, NULL);
}

int cublasSnrm2_v2(void) { return private_computing(), 0; }
int cublasGetVersion_v2(void) { return RELEASE; }
int cublasGetProperty(void) { return cublasGetVersion_v2(); }
int cublasSetLoggerCallback(void (*callback)(void)) { return callback(), 0; }
int cublasNewerThanTheTable(int value) { return value + 1; }

struct pair cublasSetStream_v2(long a, long b, long c, long d, long e, long f, struct many many, double weight) {
  struct pair sums = {a + b + c + d + e + f, 0};
  for (int i = 0; i < 12; i++) sums.second += many.values[i] * weight;
  return sums;
}
#endif
