/* Many threads, in limited address space. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "cases.h"

static pthread_barrier_t all_started, all_counted;

static long kilobytes_in_use(void) {
  long pages = 0;
  FILE *status = fopen("/proc/self/statm", "r");
  EXPECT(fscanf(status, "%ld", &pages) == 1 && fclose(status) == 0);
  return pages * (getpagesize() / 1024);
}

SITE void *work(void *calls_cuda) {
  if (calls_cuda) {
    CHECK(cuCtxSetCurrent(gpu.context));
    LAUNCH(gpu.light, 1, 32, CU_STREAM_PER_THREAD, 0.001);
    CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  }
  pthread_barrier_wait(&all_started);
  pthread_barrier_wait(&all_counted);
  return NULL;
}

/* Prints the address space that each took, beyond its stack. */
static void run_threads(int count, bool call_cuda) {
  enum { STACK_KB = 256 };
  pthread_t threads[count];
  pthread_attr_t small;
  CHECK(pthread_attr_init(&small) || pthread_attr_setstacksize(&small, STACK_KB << 10));
  CHECK(pthread_barrier_init(&all_started, NULL, count + 1) || pthread_barrier_init(&all_counted, NULL, count + 1));
  long before = kilobytes_in_use();
  for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], &small, work, call_cuda ? &gpu : NULL));
  pthread_barrier_wait(&all_started);
  printf("kilobytes_each=%ld\n", (kilobytes_in_use() - before) / count - STACK_KB);
  pthread_barrier_wait(&all_counted);
  for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL));
}

/* The arguments are how many, and "cuda" if they call it. */
CASE(threads) {
  start_gpu();
  RUN(light, 0.001);
  run_threads(atoi(arguments[0]), arguments[1]);
}

/* Leaves room for its threads' stacks and a little more, but not for our tables. */
CASE(nearly_full) {
  start_gpu();
  RUN(light, 0.001);
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_AS, &limit));
  size_t ballast = limit.rlim_cur - kilobytes_in_use() * 1024 - (36 << 20);
  EXPECT(mmap(NULL, ballast, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  run_threads(100, true);
}
