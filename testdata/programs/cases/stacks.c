/* Launches from stacks that are hard to walk. Cases go round several times, with
 * pauses, so that both the collector and the library do the walking. */
#include <alloca.h>
#include <dlfcn.h>
#include <ucontext.h>

#include "cases.h"
#include "trampoline.h"

enum { ROUNDS = 6 };
#define EACH_ROUND for (int round = 0; round < ROUNDS; round++, sleep_ms(15))
/* Keeps the call before it from becoming a jump. */
#define STAY __asm__ volatile("" ::: "memory")

SITE void leaf(void) { LAUNCH(gpu.light, 1, 32, NULL, 0.001); }

static inline __attribute__((always_inline)) void inner(void) {
  leaf(); /* line of inner */
  STAY;
}

static inline __attribute__((always_inline)) void outer(void) {
  inner(); /* line of outer */
}

CASE(inlined) {
  start_gpu();
  EACH_ROUND outer(); /* line of inlined */
}

SITE void with_alloca(int bytes, void (*next)(void)) {
  memset(alloca(bytes), 0xff, bytes);
  __asm__ volatile("" : : "r"(alloca(bytes)) : "memory");
  next();
  STAY;
}

SITE void realigned(void) {
  _Alignas(256) volatile char aligned[256], sized[getpid() % 2 + 64];
  aligned[0] = sized[0] = 0;
  leaf();
  aligned[1] = aligned[0] + sized[0];
}

CASE(sized_frames) {
  start_gpu();
  EACH_ROUND for (int bytes = 16; bytes <= 16 << 12; bytes *= 16) with_alloca(bytes, realigned);
}

SITE void recurse(int depth) {
  if (depth > 1) recurse(depth - 1);
  else leaf();
  STAY;
}

CASE(recursion) {
  start_gpu();
  EACH_ROUND recurse(atoi(arguments[0]));
}

/* Frames of one size, so that every path ends at the same stack pointer. */
SITE void right(unsigned path);
#define TURN(name)                                          \
  SITE void name(unsigned path) {                           \
    if (path == 1) leaf();                                  \
    else (path & 1 ? right : left)(path >> 1);              \
    STAY;                                                   \
  }
TURN(left)
TURN(right)

/* Launches twice from each of 2^arguments[0] stacks. */
CASE(many_stacks) {
  start_gpu();
  unsigned count = 1 << atoi(arguments[0]);
  leaf();
  for (unsigned i = 0; i < 2 * count; i++) left(count | i % count);
  CHECK(cuCtxSynchronize());
}

static void on_signal(int number) {
  (void)number;
  leaf();
  STAY;
}

CASE(in_handler) {
  start_gpu();
  signal(SIGUSR1, on_signal);
  use_own_trampoline(SIGUSR1);
  EACH_ROUND raise(SIGUSR1);
}

SITE void coroutine(void) { EACH_ROUND leaf(); }

CASE(in_coroutine) {
  static char stack[64 << 10];
  ucontext_t here, there;
  start_gpu();
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, coroutine, 0);
  swapcontext(&here, &there);
}

static void *load(const char *path, void (**launch)(CUfunction)) {
  void *plugin = dlopen(path, RTLD_NOW);
  EXPECT(plugin && (*launch = dlsym(plugin, "plugin_launch")));
  return plugin;
}

/* The arguments are two plugins, which take turns at one address. */
CASE(replaced_library) {
  start_gpu();
  void (*launch)(CUfunction), (*previous)(CUfunction) = NULL;
  int replacements = 0;
  for (int turn = 0; turn < 24; turn++, previous = launch) {
    void *plugin = load(arguments[turn % 2], &launch);
    replacements += launch == previous;
    for (int i = 0; i < 3; i++, sleep_ms(turn < 4 ? 15 : 0)) launch(turn % 2 ? gpu.light : gpu.heavy);
    CHECK(dlclose(plugin));
  }
  EXPECT(replacements > 12);
}

/* arguments[0] is a relative path. */
CASE(library_left_behind) {
  void (*launch)(CUfunction);
  load(arguments[0], &launch);
  CHECK(chdir("/"));
  start_gpu();
  EACH_ROUND launch(gpu.light);
}

/* As a just-in-time compiler may, it deletes the library that it has loaded. */
CASE(deleted_library) {
  void (*launch)(CUfunction);
  start_gpu();
  load(arguments[0], &launch);
  CHECK(unlink(arguments[0]));
  EACH_ROUND launch(gpu.light);
}

CASE(short_lived) {
  start_gpu();
  leaf();
  CHECK(cuCtxSynchronize());
}
