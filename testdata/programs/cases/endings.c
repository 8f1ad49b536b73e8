/* Programs that end just after a sync, before any regular flush. */
#include "endings.h"

SITE void synced(void) {
  for (int i = 0; i < 5; i++) RUN(heavy, 1);
}

/* The last launch keeps CUPTI's buffer unfinished. */
CASE(end_after_sync) {
  start_gpu();
  synced();
  LAUNCH(gpu.light, 1, 32, NULL, 2000);
  end_by(arguments[0], 3);
}

/* As multiprocessing.Pool does, it terminates each worker once that has answered. With
 * the argument "busy", they go on launching meanwhile. */
CASE(pool) {
  for (int i = 0; i < 3; i++) {
    int answers[2], status;
    CHECK(pipe(answers));
    pid_t worker = fork();
    if (!worker) {
      start_gpu();
      synced();
      EXPECT(write(answers[1], "", 1) == 1);
      while (arguments[0]) LAUNCH(gpu.light, 1, 32, NULL, 0);
      pause();
    }
    EXPECT(read(answers[0], &(char){0}, 1) == 1 && kill(worker, SIGTERM) == 0);
    EXPECT(waitpid(worker, &status, 0) == worker && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  }
}

CASE(failed_exec) {
  start_gpu();
  LAUNCH(gpu.light, 1, 32, NULL, 20);
  EXPECT(execv("/no/such/program", (char *[]){"program", NULL}) < 0 && errno == ENOENT);
  CHECK(cuCtxSynchronize());
  EXPECT(execlp("no-such-program", "program", NULL) < 0 && errno == ENOENT);
  synced();
}

static volatile sig_atomic_t handled;
static void handle(int number) { handled = number; }

CASE(own_dispositions) {
  signal(SIGHUP, SIG_IGN);
  signal(SIGUSR1, handle);
  start_gpu();
  struct sigaction old;
  EXPECT(sigaction(SIGTERM, NULL, &old) == 0 && old.sa_handler == SIG_DFL && !(old.sa_flags & SA_SIGINFO));
  EXPECT(signal(SIGTERM, handle) == SIG_DFL && raise(SIGTERM) == 0 && handled == SIGTERM);
  EXPECT(signal(SIGTERM, SIG_DFL) == handle && signal(SIGTERM, SIG_IGN) == SIG_DFL && raise(SIGTERM) == 0);
  EXPECT(raise(SIGHUP) == 0 && raise(SIGUSR1) == 0 && handled == SIGUSR1);
  synced();
}
