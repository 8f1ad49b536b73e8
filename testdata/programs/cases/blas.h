/* A few of the names of cuBLAS and cuSOLVER, with made-up signatures and doings. */
#pragma once

int cublasCreate_v2(void);
int cublasSdot_v2(void);  /* launches 5 ms of work, and waits for it */
int cublasSscal_v2(void); /* the same, on a thread of its own */
int cublasSnrm2_v2(void); /* computes for 100 ms, and sleeps as long */
int cublasGetVersion_v2(void);
int cublasGetProperty(void); /* ends by jumping to cublasGetVersion_v2 */
int cublasSetLoggerCallback(void (*callback)(void));
int cublasNewerThanTheTable(int value);
int cusolverDnSgetrf(void); /* calls cublasSdot_v2 */

struct many {
  long values[12];
};
struct pair {
  double first, second;
};
struct pair cublasSetStream_v2(long a, long b, long c, long d, long e, long f, struct many many, double weight);
