/* Becomes another user, and then starts children in every way. Each prints its LD_PRELOAD. */
#include <spawn.h>

#include "cases.h"

enum { NOBODY = 65534 };

/* The child's only use of CUDA is to have the driver, which arguments[0] names, loaded. */
CASE(start_cuda_child) {
  char preload[4096];
  snprintf(preload, sizeof preload, "%s:%s", getenv("LD_PRELOAD"), arguments[0]);
  start_gpu();
  RUN(heavy, 1);
  EXPECT(setenv("LD_PRELOAD", preload, true) == 0 && chdir("/") == 0 && setuid(NOBODY) == 0);
  EXPECT(system("sleep 0.5") == 0);
}

CASE(start_children) {
  char *command = "echo \"[$LD_PRELOAD]\"", *shell[] = {"sh", "-c", command, NULL};
  start_gpu();
  RUN(heavy, 1);
  EXPECT(chdir("/") == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
  pid_t child;
  CHECK(posix_spawnp(&child, "sh", NULL, NULL, shell, environ));
  await_child(child);
  if (!(child = fork())) _exit(execvp("sh", shell));
  await_child(child);
  if (!(child = vfork())) _exit(execve("/bin/sh", shell, environ));
  await_child(child);
  EXPECT(system(command) == 0);
}
