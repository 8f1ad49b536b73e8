/* Every way in which a program can choose to end past its exit handlers. */
#pragma once

#include <sys/prctl.h>

#include "cases.h"

static inline void raise_again(int number) { raise(number); }

static inline void restore_and_raise(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

/* Those that exit do so with this status. With an unknown way it waits to be killed. */
static inline void end_by(const char *how, int status) {
  char command[16], *shell[] = {"sh", "-c", command, NULL};
  snprintf(command, sizeof command, "exit %d", status);
#define WAY(name, ...) \
  if (strcmp(how, name) == 0) { __VA_ARGS__; }
  WAY("exit", exit(status))
  WAY("_exit", _exit(status))
  WAY("_Exit", _Exit(status))
  WAY("quick_exit", quick_exit(status))
  WAY("execve", execve("/bin/sh", shell, environ))
  WAY("execv", execv("/bin/sh", shell))
  WAY("execvp", execvp("sh", shell))
  WAY("execl", execl("/bin/sh", "sh", "-c", command, NULL))
  WAY("execlp", execlp("sh", "sh", "-c", command, NULL))
  WAY("execle", execle("/bin/sh", "sh", "-c", "exit $STATUS", NULL, (char *[]){status == 3 ? "STATUS=3" : "STATUS=7", NULL}))
  WAY("abort", prctl(PR_SET_DUMPABLE, false); abort())
  WAY("SIGTERM", kill(getpid(), SIGTERM))
  WAY("SIGKILL", kill(getpid(), SIGKILL))
  WAY("SIGALRM", ualarm(100, 0))
  WAY("restored", signal(SIGTERM, restore_and_raise); raise(SIGTERM))
  WAY("once", sigaction(SIGTERM, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL); raise(SIGTERM))
#undef WAY
  for (;;) pause();
}
