/* Going through the loaded objects without waiting for the program. The loader
 * keeps its list locked while a dl_iterate_phdr callback runs, and that callback
 * may be waiting for a lock, or the GIL, that our caller holds. So the program's
 * own passes come through here, and lend us a copy of the list that they keep still. */
#include "library.h"

static struct {
  gb_lock lock; /* held around our own passes, so that no fork inherits the loader's */
  int visitors; /* the program's passes that have the loader's lock, or are about to */
  int holders;  /* those that have it, and have brought the copy up to date */
  uint64_t changes;
  uint32_t count;
  struct dl_phdr_info copy[GB_MAX_MODULES];
} list;

/* For signal handlers, which may unwind too. */
static __thread volatile bool wants_lock __attribute__((tls_model("initial-exec")));

/* Whoever has the lock may be waiting for the loader, and that for an allocator or a
 * fork. So the program waits for us only so long. */
static bool has_patience(int64_t *since) {
  enum { PATIENCE_NS = 500000000 };
  sched_yield();
  int64_t now = gb_clock(CLOCK_MONOTONIC);
  if (!*since) *since = now;
  return now - *since < PATIENCE_NS;
}

bool gb_try_to_lock_objects(void) {
  if (wants_lock) return false;
  wants_lock = true;
  for (int64_t since = 0; !gb_swap_if(&list.lock, 0, 1);)
    if (!has_patience(&since)) return wants_lock = false;
  return true;
}

void gb_lock_objects(void) {
  wants_lock = true;
  gb_acquire(&list.lock);
  for (int64_t since = 0; gb_load(&list.visitors) && !gb_load(&list.holders);) {
    gb_release(&list.lock);
    bool patient = has_patience(&since);
    gb_acquire(&list.lock);
    if (!patient) return;
  }
}

void gb_unlock_objects(void) {
  gb_release(&list.lock);
  wants_lock = false;
}

/* A holder that did not come along keeps the loader's lock for ever, so the copy stays in use. */
void gb_objects_after_fork(void) {
  list.visitors = list.holders;
  gb_unlock_objects();
}

/* A callback may load libraries itself, or leave by an exception. */
static bool copy_is_current(void) {
  const struct link_map *object = _r_debug.r_map;
  for (uint32_t i = 0; i < list.count; i++, object = object->l_next)
    if (!object || object->l_addr != list.copy[i].dlpi_addr || object->l_name != list.copy[i].dlpi_name) return false;
  return !object;
}

void gb_visit_objects(gb_visitor *visit, void *data) {
  if (gb_load(&list.holders) && copy_is_current()) {
    for (uint32_t i = 0; i < list.count && !visit(&list.copy[i], sizeof *list.copy, data);) i++;
  } else {
    GB_NEXT(dl_iterate_phdr)(visit, data);
  }
}

void gb_each_object(gb_visitor *visit, void *data) {
  gb_lock_objects();
  gb_visit_objects(visit, data);
  gb_unlock_objects();
}

static int add_to_copy(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  list.copy[list.count++] = *object;
  return list.count == GB_MAX_MODULES;
}

struct pass {
  gb_visitor *visit;
  void *data;
  int result;
};

/* Runs with the loader's lock, which is recursive. */
static int hold_list(struct dl_phdr_info *first, size_t size, void *data) {
  (void)size;
  struct pass *pass = data;
  if (list.changes != first->dlpi_adds + first->dlpi_subs && gb_try_to_lock_objects()) {
    list.changes = first->dlpi_adds + first->dlpi_subs;
    list.count = 0;
    GB_NEXT(dl_iterate_phdr)(add_to_copy, NULL);
    gb_unlock_objects();
  }
  gb_add(&list.holders, 1);
  pass->result = GB_NEXT(dl_iterate_phdr)(pass->visit, pass->data);
  /* Those who are reading the copy finish before anything can be unloaded. */
  bool locked = gb_try_to_lock_objects();
  gb_add(&list.holders, -1);
  if (locked) gb_unlock_objects();
  return 1;
}

GB_BEFORE_SANITIZERS static int make_pass(gb_visitor *visit, void *data) {
  if (!gb.active || !gb_try_to_lock_objects()) return GB_NEXT(dl_iterate_phdr)(visit, data);
  gb_add(&list.visitors, 1);
  gb_unlock_objects();
  struct pass pass = {visit, data, 0};
  GB_NEXT(dl_iterate_phdr)(hold_list, &pass);
  gb_add(&list.visitors, -1);
  return pass.result;
}

GB_EXPORT int dl_iterate_phdr(gb_visitor *visit, void *data) __attribute__((alias("make_pass")));

/* Python's ctypes asks libc's own handle. Another interposer that does so is called by us. */
void *gb_loader_looked_up(void *address) { return address == GB_NEXT(dl_iterate_phdr) ? make_pass : NULL; }
