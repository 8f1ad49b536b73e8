/* Does all sorts of things at once, chosen by a seed, and prints what came of them. */
#include <dlfcn.h>
#include <spawn.h>

#include "endings.h"
#include "profiler.h"

/* AddressSanitizer refuses RTLD_DEEPBIND. */
#ifdef __SANITIZE_ADDRESS__
enum { DEEP = 0 };
#else
enum { DEEP = RTLD_DEEPBIND };
#endif

enum { THREADS = 3, DEEDS = 60 };
static char **settings;
static long syncs;

static uint64_t mix(uint64_t value) { return (value ^ value >> 29) * 0x9e3779b97f4a7c15ull + 1; }

SITE void counted_sync(void) {
  CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  __atomic_fetch_add(&syncs, 1, __ATOMIC_RELAXED);
}

SITE void launch_below(int depth) {
  if (depth) launch_below(depth - 1);
  else LAUNCH(gpu.light, 1, 32, CU_STREAM_PER_THREAD, 0.02);
  __asm__ volatile("" ::: "memory");
}

static void *launch_once(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  launch_below(1);
  counted_sync();
  return unused;
}

static int status_of(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child);
  return status;
}

CASE(child) {
  start_gpu();
  RUN(heavy, 0.5);
  exit(9);
}

/* Holds all the free chunks of the rings for a while, as millions of unread records would. */
static void fill_rings(uint64_t *bits, int words, double ms) {
  uint64_t held[words];
  for (int i = 0; bits && i < words; i++) held[i] = ~__atomic_fetch_or(&bits[i], ~0ull, __ATOMIC_SEQ_CST);
  sleep_ms(ms);
  for (int i = 0; bits && i < words; i++) __atomic_fetch_and(&bits[i], ~held[i], __ATOMIC_SEQ_CST);
}

static uint64_t *find_chunk_bits(long offset) {
  FILE *maps = fopen("/proc/self/maps", "r");
  uint64_t *bits = NULL;
  for (char line[512]; !bits && fgets(line, sizeof line, maps);)
    if (strstr(line, "memfd:gpublame")) bits = (uint64_t *)(strtoul(line, NULL, 16) + offset);
  fclose(maps);
  return bits;
}

static uint64_t do_deed(uint64_t choice, CUdeviceptr device) {
  uint64_t detail = choice >> 40, result = 0;
  pid_t child;
  switch (choice >> 32 & 15) {
  case 0:
    if (!(child = fork())) {
      COMPUTE(detail % 6);
      _exit(detail % 100);
    }
    return status_of(child);
  case 1:
    if (detail % 4) return 0;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"chaos", "child", NULL}, environ));
    return status_of(child);
  case 2: return pthread_join(start_thread(launch_once, NULL), NULL);
  case 3: {
    void *plugin = dlopen(settings[1], RTLD_NOW | (detail & 1 ? DEEP : 0));
    ((void (*)(CUfunction))dlsym(plugin, "plugin_launch"))(gpu.heavy);
    return dlclose(plugin);
  }
  case 4:
    CHECK(cuMemcpyHtoD_v2(device, &choice, sizeof choice) || cuMemcpyDtoH_v2(&result, device, sizeof result));
    return result;
  case 5: COMPUTE(detail % 3); return 0;
  case 6: return sleep_ms(detail % 4);
  case 7:
    errno = detail % 100;
    result = cuLaunchKernel(gpu.light, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL);
    return result << 8 | errno;
  case 8:
    for (uint64_t i = detail % 300; i > 0; i--) counted_sync();
    return 0;
  default:
    launch_below(detail % 20);
    if (detail & 64) counted_sync();
    return 0;
  }
}

static void *do_deeds(void *seed) {
  uint64_t choice = (uintptr_t)seed, sum = 0;
  CHECK(cuCtxSetCurrent(gpu.context));
  CUdeviceptr device = device_memory(8);
  for (int i = 0; i < DEEDS; i++) sum = mix(sum + do_deed(choice = mix(choice), device));
  return (void *)sum;
}

/* The program's own profiler takes CUPTI, and gives it back, while the other threads work. */
static void profile_briefly(uint64_t seed) {
  for (int turn = 0; turn < 2; turn++) {
    sleep_ms((seed = mix(seed)) >> 59);
    CHECK(CUPTI(cuptiGetTimestamp)(&profiler.began) || CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
    CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    sleep_ms(seed >> 40 & 3);
    CHECK(CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  }
}

SITE void last_work(void) { RUN(heavy, 1); }

/* Its arguments are the seed, a plugin, the offset and the words of gb_shared's chunk_taken or 0 and 0,
 * and a way to end or "never". With CUPTI_PATH set it profiles itself. It starts once its input ends. */
CASE(mixed) {
  settings = arguments;
  uint64_t seed = mix(atol(arguments[0]));
  /* While SIGCONT is ignored, Linux can give a child in mid-fork its group's SIGSTOP
   * and not the SIGCONT after it, which hangs the program with no gpublame too. */
  sigset_t resume;
  CHECK(sigemptyset(&resume) || sigaddset(&resume, SIGCONT) || sigprocmask(SIG_BLOCK, &resume, NULL));
  if (strcmp(arguments[4], "never") == 0) signal(SIGTERM, SIG_IGN);
  printf("pid=%d\n", getpid());
  while (getchar() != EOF) {}
  start_gpu();
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) threads[i] = start_thread(do_deeds, (void *)(seed = mix(seed)));
  if (getenv("CUPTI_PATH")) profile_briefly(seed);
  int words = atoi(arguments[3]);
  for (int i = 0; words && i < 2; i++) {
    sleep_ms((seed = mix(seed)) >> 60);
    fill_rings(find_chunk_bits(atol(arguments[2])), words, 5 + (seed >> 40 & 15));
  }
  for (int i = 0; i < THREADS; i++) {
    void *sum;
    CHECK(pthread_join(threads[i], &sum));
    printf("%p\n", sum);
  }
  printf("syncs=%ld\n", syncs);
  last_work();
  end_by(arguments[4], 7);
}
