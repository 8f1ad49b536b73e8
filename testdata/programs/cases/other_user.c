/* Becomes another user, and then starts children in every way. Each prints its LD_PRELOAD. */
#include <spawn.h>

#include "cases.h"

CASE(start_children) {
  enum { NOBODY = 65534 };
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
