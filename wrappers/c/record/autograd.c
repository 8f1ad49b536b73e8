/* PyTorch runs a backward pass on threads of its own. Noting who asked for it
 * lets their stacks hang under that call. */
#include "library.h"

/* torch::autograd::Engine::execute: `this` and six arguments. Each ABI has its own place for the address
 * of a vector that is returned, the same as for this struct. */
#define EXECUTE "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
struct vector {
  void *words[3];
};
typedef struct vector execute(void *, void *, void *, bool, bool, bool, void *);

static __attribute__((noinline)) void note_backward(const uint64_t *frame) {
  struct gb_thread *thread = &gb_self;
  if (!gb_is_in_program(thread, frame) || !thread->ready || !gb_lineage.has_mapping) return;
  GB_KEEP_ERRNO;
  gb_set_level(thread, GB_IN_DRIVER);
  struct gb_site site = {.stack = gb_call_stack(thread, frame)};
  site.python = gb_python_stack(thread, false);
  gb_record_mark(thread, GB_MARK_BACKWARD, 0, NULL, site);
  gb_set_level(thread, GB_IN_PROGRAM);
}

GB_EXPORT struct vector gb_execute(void *engine, void *roots, void *inputs, bool keep_graph, bool create_graph, bool accumulate_grad, void *outputs) {
  static execute *next;
  if (!gb_load(&next)) gb_store(&next, (execute *)gb_next_symbol(EXECUTE, NULL));
  note_backward(GB_FRAME);
  return next(engine, roots, inputs, keep_graph, create_graph, accumulate_grad, outputs);
}
__asm__(".symver gb_execute, " EXECUTE "@GPUBLAME");
