/* Choosing the launches to measure. A pair of events costs 3 to 8 us, so the
 * process may spend one in every PERIOD_NS. Threads share this state without a lock: a lost
 * update only changes which launch is chosen. */
#include "events.h"

enum {
  PERIOD_NS = 1500000,
  /* After a rest, so many launches in a row may be measured. */
  BURST = 16,
  /* Launches that are new, or long, pay a part of the price, and may run this many periods into debt. */
  DISCOUNT = 4, CREDIT = 700,
  FIRST_LAUNCHES = 3,
  /* Work of this length is always measured, and shorter work in proportion. */
  LONG_US = 1000,
  KEY_BITS = 14,
};

#define relaxed_load(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define relaxed_store(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)

static struct history {
  uint32_t key;
  uint16_t measured;
  uint16_t length_us; /* the longest of late */
} histories[1 << KEY_BITS];

static int64_t spent_until;

static struct history *history_of(uint32_t key) { return &histories[key >> (32 - KEY_BITS)]; }

GB_HOT enum gb_priority gb_choose_launch(uint32_t key, int64_t now) {
  struct history *history = history_of(key);
  int64_t debt = relaxed_load(&spent_until) - now;
  if (debt > (int64_t)CREDIT * PERIOD_NS) return GB_NOT_MEASURED;
  if (relaxed_load(&history->key) != key || relaxed_load(&history->measured) < FIRST_LAUNCHES) return GB_UNSEEN;
  /* The clock's low bits are as good as a random number. */
  uint32_t lot = (uint64_t)gb_hash(now, 16) * LONG_US >> 16;
  return debt <= 0 || lot < relaxed_load(&history->length_us) ? GB_ROUTINE : GB_NOT_MEASURED;
}

void gb_count_measurement(uint32_t key, int64_t now) {
  struct history *history = history_of(key);
  if (relaxed_load(&history->key) != key) {
    relaxed_store(&history->key, key);
    relaxed_store(&history->measured, 0);
    relaxed_store(&history->length_us, 0);
  }
  uint16_t measured = relaxed_load(&history->measured);
  if (measured < FIRST_LAUNCHES) relaxed_store(&history->measured, measured + 1);
  /* A fixed price could fall into step with the program's loop. */
  int64_t from = relaxed_load(&spent_until), rested = now - BURST * PERIOD_NS, price = PERIOD_NS / 2 + ((int64_t)gb_hash(now, 16) * PERIOD_NS >> 16);
  if (from > now) price /= DISCOUNT;
  relaxed_store(&spent_until, (from > rested ? from : rested) + price);
}

void gb_learn_length(uint32_t key, int64_t length) {
  /* A pair takes this long with nothing in it. */
  enum { EMPTY_US = 6 };
  struct history *history = history_of(key);
  if (relaxed_load(&history->key) != key) return;
  int64_t latest = length / 1000 - EMPTY_US, earlier = relaxed_load(&history->length_us) * 7 / 8;
  if (latest > 4 * LONG_US) latest = 4 * LONG_US;
  relaxed_store(&history->length_us, latest > earlier ? latest : earlier);
}
