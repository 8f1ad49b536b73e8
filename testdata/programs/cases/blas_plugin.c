/* A module that depends on one release of blas.c, as a Python extension would. */
#include "blas.h"

int cufftPlan1d(void) __attribute__((weak));

int release(void) { return cublasGetVersion_v2() * 100 + cublasGetProperty(); }
int has_fft(void) { return cufftPlan1d != 0; }
