/* Processes and threads that begin and end in every way. */
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cases.h"
#include "rounds.h"

SITE void finished_wait(void) { RUN(light, 20); }
SITE void endless_wait(void) { RUN(heavy, 100000); }

__attribute__((no_sanitize_undefined)) static void *end_process(void *how) {
  sleep_ms(300);
  if (strcmp(how, "_exit") == 0) _exit(3);
  if (strcmp(how, "exit") == 0) exit(3);
  if (strcmp(how, "exec") == 0) execlp("sh", "sh", "-c", "exit 3", NULL);
  if (strcmp(how, "abort") == 0) abort();
  if (strcmp(how, "kill") == 0) kill(getpid(), SIGKILL);
  if (strcmp(how, "fault") == 0) *(volatile int *)how = *(volatile int *)(uintptr_t)!how;
  puts("waiting");
  return NULL;
}

/* arguments[0] says how the process ends, 300 ms into a wait. */
CASE(end_in_wait) {
  start_gpu();
  finished_wait();
  /* Long enough for CUPTI's records to be fetched. */
  sleep_ms(350);
  start_thread(end_process, arguments[0]);
  endless_wait();
}

static void at_exit(void) { RUN(light, 5); }

CASE(cuda_at_exit) {
  atexit(at_exit);
  start_gpu();
  RUN(heavy, 5);
}

SITE void in_parent(void) { RUN(heavy, 5); }

CASE(in_child) {
  start_gpu();
  RUN(light, 5);
}

static pid_t fork_to(void (*run)(char **), char **arguments) {
  pid_t child = fork();
  EXPECT(child >= 0);
  if (child) return child;
  run(arguments);
  exit(0);
}

CASE(fork_before_cuda) {
  pid_t children[] = {fork_to(in_child, NULL), fork_to(in_child, NULL)};
  start_gpu();
  in_parent();
  await_child(children[0]);
  await_child(children[1]);
}

CASE(work_without_cuda) { PRINT_MS("work", COMPUTE(100)); }

CASE(fork_after_cuda) {
  start_gpu();
  in_parent();
  await_child(fork_to(work_without_cuda, NULL));
  in_parent();
}

static char *child_command[] = {"life", "in_child", NULL};

CASE(spawn_children) {
  start_gpu();
  in_parent();
  for (int i = 0; i < 2; i++) {
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, child_command, environ));
    await_child(child);
  }
}

CASE(exec_after_cuda) {
  start_gpu();
  in_parent();
  COMPUTE(20);
  execv("/proc/self/exe", child_command);
  EXPECT(false);
}

static int ready[2];

CASE(keep_device_busy) {
  start_gpu();
  LAUNCH(gpu.heavy, 1, 32, NULL, 400);
  EXPECT(write(ready[1], "", 1) == 1);
  CHECK(cuCtxSynchronize());
}

SITE void pause_while_other_works(void) { sleep_ms(100); }
SITE void pause_alone(void) { sleep_ms(30); }

static void pause_between_kernels(void) {
  int round;
  FOR_ROUNDS(round, 1) {
    pause_alone();
    RUN(light, 1);
  }
}

CASE(share_device) {
  CHECK(pipe(ready));
  pid_t child = fork_to(keep_device_busy, NULL);
  start_gpu();
  EXPECT(read(ready[0], &(char){0}, 1) == 1);
  RUN(light, 1);
  pause_while_other_works();
  RUN(light, 1);
  await_child(child);
  pause_between_kernels();
}

static pthread_barrier_t wave;

SITE void *worker(void *number) {
  char name[16];
  snprintf(name, sizeof name, "worker-%d", (int)(intptr_t)number);
  prctl(PR_SET_NAME, name);
  CHECK(cuCtxSetCurrent(gpu.context));
  LAUNCH(gpu.light, 1, 32, CU_STREAM_PER_THREAD, 0.001);
  CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  pthread_barrier_wait(&wave);
  return NULL;
}

static int count_lines(const char *path) {
  FILE *file = fopen(path, "r");
  int lines = 0;
  for (int c; file && (c = getc(file)) != EOF;) lines += c == '\n';
  if (file) fclose(file);
  return lines;
}

/* Starts arguments[0] waves of arguments[1] threads, and prints what is left of them. */
CASE(threads) {
  start_gpu();
  int size = atoi(arguments[1]);
  pthread_t threads[size];
  pthread_barrier_init(&wave, NULL, size);
  for (int round = 0; round < atoi(arguments[0]); round++) {
    for (int i = 0; i < size; i++) threads[i] = start_thread(worker, (void *)(intptr_t)(round * size + i));
    for (int i = 0; i < size; i++) CHECK(pthread_join(threads[i], NULL));
  }
  /* CUPTI holds a buffer of each thread until the next flush, and those come every 0.1 s. */
  for (int before = INT_MAX, left; (left = count_lines("/proc/self/maps")) < before; before = left) usleep(300000);
  printf("mappings=%d timer_lines=%d\n", count_lines("/proc/self/maps"), count_lines("/proc/self/timers"));
}

/* A wild pointer's work: overwrites words of the memory that is shared with gpublame, by the seed in arguments[0]. */
CASE(scribble) {
  start_gpu();
  for (int i = 0; i < 50; i++) RUN(light, 0.1);
  FILE *maps = fopen("/proc/self/maps", "r");
  uintptr_t start = 0, end = 0;
  for (char line[512]; !end && fgets(line, sizeof line, maps);)
    if (strstr(line, "memfd:gpublame")) EXPECT(sscanf(line, "%lx-%lx", &start, &end) == 2);
  EXPECT(end);
  size_t pages = (end - start) / 4096;
  unsigned char *in_use = malloc(pages);
  srandom(atoi(arguments[0]));
  /* So that the collector has yet to read what is damaged. */
  kill(getppid(), SIGSTOP);
  for (int i = 0; i < 200; i++) RUN(light, 0.001);
  CHECK(mincore((void *)start, end - start, in_use));
  /* A handler of its own stops the sampler, which would write there. */
  signal(SIGURG, _exit);
  for (size_t page = 0; page < pages; page++) {
    uint32_t *words = (uint32_t *)(start + 4096 * page);
    for (int i = 0; in_use[page] & 1 && i < 1024; i++)
      if (random() % (words[i] ? 30 : 600) == 0) words[i] = (uint32_t)(2 * random() + 1) >> random() % 32;
  }
  kill(getppid(), SIGCONT);
  sleep_ms(30);
  _exit(0);
}

SITE void *outlive_main(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  sleep_ms(20);
  RUN(light, 1);
  pause_between_kernels();
  exit(0);
  return unused;
}

CASE(main_exits_first) {
  start_gpu();
  start_thread(outlive_main, NULL);
  pthread_exit(NULL);
}
