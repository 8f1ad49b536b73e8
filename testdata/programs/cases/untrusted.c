/* Programs that hide from gpublame, hold secrets, or write over its memory. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cases.h"

CASE(undumpable) {
  CHECK(prctl(PR_SET_DUMPABLE, 0));
  start_gpu();
  for (int i = 0; i < 3; i++) {
    RUN(light, 1);
    sleep_ms(100);
  }
}

SITE void with_secret_on_stack(const char *secret, int depth) {
  volatile char copies[1024];
  for (size_t i = 0; i < sizeof copies; i++) copies[i] = secret[i % strlen(secret)];
  if (depth) with_secret_on_stack(secret, depth - 1);
  RUN(light, 1);
  COMPUTE(10);
  sleep_ms(10);
  (void)copies[0];
}

CASE(keep_secret) {
  start_gpu();
  with_secret_on_stack(arguments[0], 3);
}

static uint64_t next_random(void) { return (uint64_t)random() << 33 ^ (uint64_t)random() << 2 ^ random(); }

/* wreck HOW SEED MS: writes over all of the shared memory, again and again, while the collector reads it. */
CASE(wreck) {
  start_gpu();
  for (int i = 0; i < 20; i++) RUN(light, 1);
  FILE *maps = fopen("/proc/self/maps", "r");
  uint32_t *start = NULL, *end = NULL;
  for (char line[512]; !end && fgets(line, sizeof line, maps);)
    if (strstr(line, "memfd:gpublame")) EXPECT(sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2);
  EXPECT(end);
  /* Until the collector has the sound records. */
  sleep_ms(atof(arguments[2]));
  signal(SIGURG, _exit);
  srandom(atoi(arguments[1]));
  /* The tables and the chunks in use come first. */
  size_t tables = 16 << 20 >> 2, all = end - start;
  size_t name = (uint32_t *)memmem(start, 4096, "untrusted", 9) - start;
  uint64_t state = next_random() | 1;
  for (double deadline = now_ms() + 300; now_ms() < deadline;) {
    for (size_t i = 0; i < (arguments[0][0] == 'a' ? all : tables); i++) {
      state ^= state << 13, state ^= state >> 7, state ^= state << 17;
      if (strcmp(arguments[0], "all") == 0) start[i] = state;
      else if (strcmp(arguments[0], "threes") == 0) start[i] = 3;
      else if (strcmp(arguments[0], "small") == 0) start[i] = state % 4;
      /* This one spares the program's name, and so is not caught. */
      else if (i - name >= 32 && state % 64 == 0) start[i] = (uint32_t)(state >> 32) >> (state >> 8) % 32;
    }
  }
  _exit(0);
}
