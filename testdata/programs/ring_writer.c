/* Writes rings with the library's own code, into the memory at descriptor 3, from
 * waves of threads. Its arguments are the waves, their threads, and each one's records. */
#undef _GNU_SOURCE
#include "ring.c"

#include <stdlib.h>
#include <sys/mman.h>

struct gb_state gb;
void gb_pause_if_abandoned(void) {}

static long records;

/* Every word after the header holds the thread's number and the record's. */
static void *write_records(void *number) {
  struct gb_thread thread = {0};
  unsigned seed = (uintptr_t)number;
  if (!gb_open_ring(&thread)) abort();
  for (long i = 0; i < records; i++) {
    size_t words = 2 + rand_r(&seed) % (i % 16 ? 16 : 2000);
    uint64_t *record = gb_reserve(&thread, GB_RECORD_CALL, 8 * words);
    if (!record) {
      sched_yield();
      continue;
    }
    for (size_t word = 1; word < words; word++) record[word] = (uintptr_t)number << 32 | i;
    gb_commit(&thread, (struct gb_header *)record);
  }
  gb_store(&thread.slot->state, GB_SLOT_EXITED);
  return NULL;
}

int main(int count, char **arguments) {
  gb.shared = mmap(NULL, sizeof *gb.shared, PROT_READ | PROT_WRITE, MAP_SHARED, 3, 0);
  if (count != 4 || gb.shared == MAP_FAILED) return 2;
  long waves = atol(arguments[1]), size = atol(arguments[2]);
  records = atol(arguments[3]);
  pthread_t threads[size];
  for (long wave = 0; wave < waves; wave++) {
    for (long i = 0; i < size; i++)
      if (pthread_create(&threads[i], NULL, write_records, (void *)(1 + wave * size + i))) return 1;
    for (long i = 0; i < size; i++) pthread_join(threads[i], NULL);
  }
  return 0;
}
