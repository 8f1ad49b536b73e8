/* Knowing which stream captures are open. Starting CUPTI would break one, but a
 * program need not end those that it has given up. */
#include "library.h"

enum { MOST_CAPTURES = 256, ASKING_PERIOD_NS = 10000000 };

struct capture {
  uint64_t stream;
  const struct gb_thread *thread;
  bool may_be_gone; /* with its context, so the driver must not be shown the handle */
};

/* The first gb.captures are in use. */
static struct capture captures[MOST_CAPTURES];
static gb_lock lock;
static int64_t asked_at;

/* One handle stands for each thread's own stream. */
static bool is_reachable(const struct capture *capture) { return capture->stream != GB_PER_THREAD_STREAM || capture->thread == &gb_self; }

static void forget_if(bool (*is_over)(struct capture *, uint64_t), uint64_t detail) {
  if (!gb_load(&gb.captures)) return;
  gb_acquire(&lock);
  for (int i = gb.captures; i-- > 0;)
    if (is_over(&captures[i], detail)) captures[i] = captures[gb_add(&gb.captures, -1) - 1];
  gb_release(&lock);
}

static bool is_on_stream(struct capture *capture, uint64_t stream) { return capture->stream == stream && is_reachable(capture); }

void gb_capture_ends(uint64_t stream) { forget_if(is_on_stream, stream); }

void gb_capture_began(uint64_t stream) {
  gb_capture_ends(stream);
  gb_acquire(&lock);
  if (gb.captures < MOST_CAPTURES) captures[gb_add(&gb.captures, 1)] = (struct capture){stream, &gb_self, false};
  gb_release(&lock);
}

static bool goes_with_context(struct capture *capture, uint64_t unused) {
  (void)unused;
  capture->may_be_gone = true;
  return capture->thread == &gb_self;
}

/* Comes before the call, so that nobody asks about a stream while it is destroyed. */
void gb_captures_before_call(const struct gb_call *call) {
  unsigned function = call->function;
  if (function == GB_F_cuStreamDestroy || function == GB_F_cuStreamDestroy_v2) gb_capture_ends(call->operands.stream);
  if (call->role == GB_ROLE_RESET) forget_if(goes_with_context, 0);
}

static bool is_broken(struct capture *capture, uint64_t unused) {
  (void)unused;
  enum { ACTIVE = 1 };
  int status, (*is_capturing)(uint64_t, int *) = gb_symbol_target(GB_F_cuStreamIsCapturing);
  return is_capturing && !capture->may_be_gone && is_reachable(capture) && is_capturing(capture->stream, &status) == 0 && status != ACTIVE;
}

bool gb_is_capturing(void) {
  if (gb_load(&gb.captures) && gb_now() - gb_load(&asked_at) > ASKING_PERIOD_NS) {
    gb_store(&asked_at, gb_now());
    forget_if(is_broken, 0);
  }
  return gb_load(&gb.captures);
}

void gb_captures_after_fork(void) { lock = gb.captures = 0; }
