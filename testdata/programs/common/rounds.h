/* FOR_ROUNDS(round, count) repeats a statement. If harness.InRounds has set NAMED_ROUNDS, it gives the count,
 * and each round is in an NVTX range of its own: a, b, c and so on. */
#pragma once

#include "nvtx_client.h"

static inline int begin_round(int round, int count) {
  static uint64_t range;
  const char *named = getenv("NAMED_ROUNDS");
  if (!named) return round < count;
  if (round == 0) nvtx_attach();
  else nvtx_end(range);
  if (round == atoi(named)) return 0;
  range = nvtx_start(((char[]){'a' + round, 0}));
  return 1;
}

#define FOR_ROUNDS(round, count) for (round = 0; begin_round(round, count); round++)
