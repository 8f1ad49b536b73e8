/* Uses the library of blas.c in the ways that programs do. */
#include <dlfcn.h>
#include <setjmp.h>
#include <ucontext.h>

#include "blas.h"
#include "cases.h"

static inline void *open_privately(const char *path) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fputs(dlerror(), stderr), exit(1);
  return handle;
}

static inline int call(void *handle, const char *name) {
  int (*function)(void) = dlsym(handle, name);
  EXPECT(function && !dlerror());
  return function();
}

#ifdef LINKED
SITE void dot(void) { CHECK(cublasSdot_v2()); }
SITE void solve(void) { CHECK(cusolverDnSgetrf()); }
SITE void scale(void) { CHECK(cublasSscal_v2()); }
SITE void own_work(void) { RUN(heavy, 5); }

CASE(waits) {
  start_gpu();
  CHECK(cublasCreate_v2());
  dot(), solve(), scale(), own_work();
}

CASE(computes) {
  CHECK(cublasSnrm2_v2());
  start_gpu();
}

static const char *part;

/* As cuDNN does with its parts. Each unloading makes the stack a new one. */
static void load_parts(void) {
  for (double end = cpu_ms() + 400; cpu_ms() < end;) {
    void *handle = open_privately(part);
    for (int i = 0; i < 200; i++) EXPECT(dlsym(handle, "cublasSdot_v2"));
    dlclose(handle);
  }
}

CASE(loads) {
  start_gpu();
  part = arguments[0];
  CHECK(cublasSetLoggerCallback(load_parts));
}

CASE(repeat) {
  start_gpu();
  PRINT_MS("calls", for (int left = atoi(arguments[0]); left; left--) cublasGetVersion_v2());
}

static jmp_buf escape;
static void leave(void) { longjmp(escape, 1); }

SITE void deeper(int levels) {
  if (levels) deeper(levels - 1);
  else own_work();
  __asm__ volatile("");
}

static void on_coroutine(void) { dot(); }

CASE(jumps) {
  start_gpu();
  CHECK(cublasCreate_v2());
  if (!setjmp(escape)) cublasSetLoggerCallback(leave);
  deeper(50);
  solve();
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
  there.uc_link = &here;
  makecontext(&there, on_coroutine, 0);
  EXPECT(swapcontext(&here, &there) == 0);
}

CASE(other_signature) {
  __typeof__(&cublasSetStream_v2) ways[] = {cublasSetStream_v2, dlsym(RTLD_DEFAULT, "cublasSetStream_v2")};
  for (int way = 0; way < 2; way++) {
    struct pair sums = ways[way](1, 2, 3, 4, 5, 6, (struct many){{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}, 0.5);
    Dl_info info;
    EXPECT(dladdr(ways[way], &info));
    printf("%g %g %d %s %s\n", sums.first, sums.second, cublasNewerThanTheTable(1), strrchr(info.dli_fname, '/') + 1, info.dli_sname);
  }
}
#else
CASE(looked_up) {
  void *blas = open_privately(arguments[0]);
  CHECK(call(blas, "cublasCreate_v2"));
  CHECK(call(blas, "cublasSdot_v2"));
}

/* The arguments are plugins. Each is used again once all are loaded, and then loaded afresh. */
CASE(plugins) {
  for (int round = 0; round < 2; round++) {
    void *plugins[8];
    int count = 0;
    for (; arguments[count]; count++) printf("%d ", call(plugins[count] = open_privately(arguments[count]), "release"));
    for (int i = 0; i < count; i++) printf("%d %d %d ", call(plugins[i], "release"), call(plugins[i], "cublasGetProperty"), call(plugins[i], "has_fft"));
    for (int i = 0; i < count; i++) dlclose(plugins[i]);
    void *first = arguments[0];
    arguments[0] = arguments[1], arguments[1] = first;
  }
}

#pragma weak cublasCreate_v2

CASE(probes) {
  EXPECT(!cublasCreate_v2);
  EXPECT(!dlsym(RTLD_DEFAULT, "cublasCreate_v2") && strstr(dlerror(), "cublasCreate_v2"));
  EXPECT(!dlsym(RTLD_NEXT, "cublasCreate_v2") && dlerror());
  EXPECT(!dlsym(dlopen(NULL, RTLD_NOW), "ncclAllReduce") && dlerror());
  EXPECT(!dlsym(open_privately(arguments[0]), "cublasSgemm_v2") && dlerror());
  EXPECT(!dlsym(RTLD_DEFAULT, "cublasCreate_v2"));
  start_gpu();
  RUN(heavy, 1);
}
#endif
