/* Finding the interpreter among the loaded objects. It may not be relocated yet,
 * let alone initialised, so nothing here calls it. */
#include "python_reader.h"

#include "python_layout.h"

struct gb_python gb_python;

_Static_assert(sizeof(struct gb_python_process) <= sizeof gb.shared->python, "no room in the shared memory");
_Static_assert(sizeof(struct gb_python_thread) <= sizeof gb.shared->threads->python, "no room in a thread's slot");

/* The first definition of each: a program may hold its own copy of a library's variable. */
struct search {
  bool started;
  const void *runtime, *code_type;
};

static uint32_t version_of(const struct dl_phdr_info *object) {
  const unsigned long *version = gb_object_symbol(object, "Py_Version", NULL);
  if (version) return *version;
  /* Older ones are known by a function that each of them added. */
  if (gb_object_symbol(object, "Py_NewRef", NULL)) return 0x030a00f0;
  return gb_object_symbol(object, "PyFrame_GetBack", NULL) ? 0x030900f0 : 0;
}

static int visit(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  struct search *search = data;
  if (!search->started && (gb_python.found || gb_python.searched_loads == object->dlpi_adds)) return 1;
  search->started = true;
  gb_python.searched_loads = object->dlpi_adds;
  if (!search->runtime) search->runtime = gb_object_symbol(object, "_PyRuntime", NULL);
  if (!search->code_type) search->code_type = gb_object_symbol(object, "PyCode_Type", NULL);
  void *this_thread_state = search->code_type ? gb_object_symbol(object, "PyGILState_GetThisThreadState", NULL) : NULL;
  if (!this_thread_state) return 0;

  struct gb_python_process *process = &gb_python.process;
  *process = (struct gb_python_process){.code_type = (uint64_t)search->code_type, .runtime = (uint64_t)search->runtime, .version = version_of(object)};
  process->supported = search->runtime && gb_python_layout(process->version, search->runtime, search->code_type, &process->layout);
  gb_python.this_thread_state = this_thread_state;
  /* Release pairs with the load in gb_python_stack, which takes no lock. */
  gb_store(&gb_python.found, true);
  return 1;
}

void gb_find_python(void) {
  if (!gb_load(&gb_python.found)) gb_each_object(visit, &(struct search){0});
  /* A thread that is making its first CUDA call may block before any stack of it
   * is taken, and the collector needs to know its state then. */
  struct gb_thread *thread = &gb_self;
  if (thread->level == GB_IN_DRIVER && thread->slot && thread->workspace && !thread->ready) gb_python_stack(thread, false);
}

/* Threads may do this at once, since they write the same. */
void gb_publish_python(struct gb_python_process *published) {
  struct gb_python_process process = gb_python.process;
  process.code_type = published->code_type;
  *published = process;
  /* Release pairs with the collector's load, which comes before it reads the rest. */
  gb_store(&published->code_type, gb_python.process.code_type);
}
