/* Makes a program of the CASEs in the file that includes it. Its first argument
 * names the case to run, which gets the others as `arguments`. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sim_program.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct test_case {
  const char *name;
  void (*run)(char **arguments);
};

#define CASE(name)                                                                                       \
  SITE void name(char **arguments);                                                                      \
  __attribute__((used, section("cases"))) static const struct test_case case_##name = {#name, name};     \
  SITE void name(__attribute__((unused)) char **arguments)

#define EXPECT(condition)                                                              \
  do {                                                                                 \
    if (!(condition)) {                                                                \
      fprintf(stderr, "%s:%d: expected %s; %m\n", __FILE__, __LINE__, #condition); \
      exit(1);                                                                         \
    }                                                                                  \
  } while (0)

/* Prints how long a statement took, as NAME=MS, and its processor time, as NAME_cpu=MS. */
#define PRINT_MS(name, statement)                                                    \
  do {                                                                               \
    double used = cpu_ms(), began = now_ms();                                        \
    statement;                                                                       \
    double took = now_ms() - began;                                                  \
    printf("%s=%.3f %s_cpu=%.3f\n", name, took, name, cpu_ms() - used);              \
  } while (0)

#define PTX SIM_PTX_HEADER SIM_PTX_KERNEL("heavy") SIM_PTX_KERNEL("light")

static struct {
  CUcontext context;
  CUfunction heavy, light;
} gpu __attribute__((unused));

static inline void start_gpu(void) {
  gpu.context = use_device(0);
  CUmodule module = load_module(PTX);
  gpu.heavy = find_kernel(module, "heavy");
  gpu.light = find_kernel(module, "light");
}

/* Launches a kernel and waits for it, in the function that uses the macro. */
#define RUN(kernel, ms)                  \
  do {                                   \
    LAUNCH(gpu.kernel, 1, 32, NULL, ms); \
    CHECK(cuCtxSynchronize());           \
  } while (0)

static inline int sleep_ms(double ms) {
  long ns = ms * 1e6;
  return nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static inline double cpu_ms(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1e3 + used.tv_nsec / 1e6;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, argument));
  return thread;
}

static inline void await_child(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int count, char **words) {
  extern const struct test_case __start_cases[], __stop_cases[];
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (const struct test_case *candidate = __start_cases; count > 1 && candidate < __stop_cases; candidate++) {
    if (strcmp(candidate->name, words[1]) != 0) continue;
    candidate->run(words + 2);
    return 0;
  }
  fputs("name a case\n", stderr);
  return 2;
}
