/* Loads a library as Julia does, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

const char *whose(void) { return "the host's"; }

int main(int count, char **words) {
  void *library = dlopen(words[count - 1], RTLD_LAZY | RTLD_DEEPBIND);
  const char *(*run)(void) = library ? dlsym(library, "plugin_run") : NULL;
  puts(run ? run() : dlerror());
  return !run;
}
