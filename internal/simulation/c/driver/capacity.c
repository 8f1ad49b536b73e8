/* A kernel whose grid fills a device keeps other kernels from starting there. */
#include "driver.h"

struct span {
  int64_t start, end;
  TAILQ_ENTRY(span) link;
};

static void forget_past(struct device *device) {
  int64_t now = now_ns();
  for (struct span *span; (span = TAILQ_FIRST(&device->full)) && span->end <= now; free(span))
    TAILQ_REMOVE(&device->full, span, link);
}

/* Returns when a kernel that is ready can start. */
int64_t device_admit(struct device *device, const struct operation *kernel, int64_t ready) {
  /* Work is mostly submitted in order, so the search starts from the future. */
  struct span *next = NULL, *span;
  TAILQ_FOREACH_REVERSE(span, &device->full, spans, link) {
    if (span->end <= ready) break;
    next = span;
  }
  int64_t needed = kernel->kernel.fills_device ? kernel->duration : 1;
  for (; next && next->start < ready + needed; next = TAILQ_NEXT(next, link)) ready = next->end + driver.timing.gap;
  if (kernel->kernel.fills_device) {
    span = NEW(struct span, .start = ready, .end = ready + kernel->duration);
    if (next) TAILQ_INSERT_BEFORE(next, span, link);
    else TAILQ_INSERT_TAIL(&device->full, span, link);
    forget_past(device);
  }
  return ready;
}
