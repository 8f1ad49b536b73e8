/* Starting other programs. An exec ends this one; and a child that cannot read the library,
 * as after setuid or chroot, must not be asked to load it, or its loader complains. */
#include "library.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* All of this may run in a child of vfork, which must leave the memory as it is. */

static const char setting_name[] = "LD_PRELOAD=";
static const char *library_path;

__attribute__((constructor)) static void find_library(void) {
  struct dl_phdr_info self;
  gb_configure();
  if (gb.active && gb_object_at(&gb, &self)) library_path = self.dlpi_name;
}

/* Returns the entry that names the library, if a child could not open that. */
static char *const *doomed_setting(char *const *environment) {
  GB_KEEP_ERRNO;
  for (; library_path && environment && *environment; environment++) {
    if (strncmp(*environment, setting_name, sizeof setting_name - 1) != 0 || !strstr(*environment, library_path)) continue;
    /* With the real user's rights and no capability of another's, as the child will have. */
    if (syscall(SYS_faccessat, AT_FDCWD, library_path, R_OK) == 0) break;
    gb_tell_of_other_user();
    return environment;
  }
  return NULL;
}

static void drop_library(char *setting) {
  char *own = strstr(setting, library_path), *rest = own + strlen(library_path);
  rest += *rest == ':' || *rest == ' ';
  memmove(own, rest, strlen(rest) + 1);
}

static size_t length_of(char *const *list) {
  size_t length = 0;
  while (list[length]) length++;
  return length;
}

/* Evaluates a call, with `environment` replaced by one that the child can start in. */
#define FOR_CHILD(environment, call)                                                   \
  ({                                                                                   \
    char *const *doomed = doomed_setting(environment);                                 \
    char *copy[doomed ? length_of(environment) + 1 : 1], setting[doomed ? strlen(*doomed) + 1 : 1]; \
    if (doomed) {                                                                      \
      memcpy(copy, environment, sizeof copy);                                          \
      drop_library(copy[doomed - environment] = strcpy(setting, *doomed));             \
      environment = copy;                                                              \
    }                                                                                  \
    call;                                                                              \
  })

GB_EXPORT int execve(const char *path, char *const arguments[], char *const environment[]) {
  /* Python tries every folder of PATH in turn, and a flush costs unfinished work its times. */
  if (gb.uses_cuda && syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0) gb_before_ending();
  return FOR_CHILD(environment, GB_NEXT(execve)(path, arguments, environment));
}

GB_EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[]) {
  gb_before_ending();
  return FOR_CHILD(environment, GB_NEXT(execvpe)(file, arguments, environment));
}

GB_EXPORT int fexecve(int file, char *const arguments[], char *const environment[]) {
  gb_before_ending();
  return FOR_CHILD(environment, GB_NEXT(fexecve)(file, arguments, environment));
}

/* glibc's own forms reach the system without passing through those above. Another
 * interposer's must still be called, unless the environment has to change. */
GB_EXPORT int execv(const char *path, char *const arguments[]) {
  if (doomed_setting(environ)) return execve(path, arguments, environ);
  if (gb.uses_cuda && syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0) gb_before_ending();
  return GB_NEXT(execv)(path, arguments);
}

GB_EXPORT int execvp(const char *file, char *const arguments[]) {
  if (doomed_setting(environ)) return execvpe(file, arguments, environ);
  gb_before_ending();
  return GB_NEXT(execvp)(file, arguments);
}

#define WITH_LISTED_ARGUMENTS(name, call)                                     \
  GB_EXPORT int name(const char *file, const char *first, ...) {              \
    va_list list;                                                             \
    size_t count = 1;                                                         \
    va_start(list, first);                                                    \
    while (va_arg(list, char *)) count++;                                     \
    va_end(list);                                                             \
    char *arguments[count + 1];                                               \
    arguments[0] = (char *)first;                                             \
    va_start(list, first);                                                    \
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(list, char *);  \
    int result = call;                                                        \
    va_end(list);                                                             \
    return result;                                                            \
  }
WITH_LISTED_ARGUMENTS(execl, execv(file, arguments))
WITH_LISTED_ARGUMENTS(execlp, execvp(file, arguments))
WITH_LISTED_ARGUMENTS(execle, execve(file, arguments, va_arg(list, char **)))

#define SPAWNER(name)                                                                                                           \
  GB_EXPORT int name(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes, \
                     char *const arguments[], char *const environment[]) {                                                      \
    return FOR_CHILD(environment, GB_NEXT(name)(child, file, actions, attributes, arguments, environment));                     \
  }
SPAWNER(posix_spawn)
SPAWNER(posix_spawnp)

/* These two read environ themselves, so that changes for good. */
static void mend_own_environment(void) {
  char *const *doomed = doomed_setting(environ);
  if (doomed) drop_library(*doomed);
}

GB_EXPORT int system(const char *command) {
  mend_own_environment();
  return GB_NEXT(system)(command);
}

GB_EXPORT FILE *popen(const char *command, const char *mode) {
  mend_own_environment();
  return GB_NEXT(popen)(command, mode);
}
