/* Runs the library's stopwatch in made-up time, on a counter of argv[1] ticks a second
 * that moves every argv[2] nanoseconds. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int64_t now = 1000000000000, hertz, grain, readings;

static uint64_t gb_ticks(void) { return (__int128)((now += 5) / grain * grain) * hertz / 1000000000; }
static uint64_t gb_slowest_reading(void) { return hertz / 5000000 + 1; }

/* The system's clock counts the same ticks, but sees each of them. */
static int made_up_clock(__attribute__((unused)) clockid_t clock, struct timespec *time) {
  now += 10 + rand() % 20;
  int64_t counted = (__int128)now * hertz / 1000000000 * 1000000000 / hertz;
  *time = (struct timespec){counted / 1000000000, counted % 1000000000};
  now += 10;
  readings++;
  return 0;
}

#define clock_gettime made_up_clock
#include "clock.h"

#include "clock.inc"

int main(__attribute__((unused)) int count, char **arguments) {
  enum { CALLS = 1000000 };
  hertz = atoll(arguments[1]);
  grain = atoll(arguments[2]);
  int64_t earliest = 0, latest = 0;
  for (int i = 0; i < CALLS; i++, now += rand() % 2000) {
    int64_t answer = gb_now(), error = answer - now;
    if (error < earliest) earliest = error;
    if (error > latest) latest = error;
  }
  printf("early=%ld late=%ld share=%f\n", -earliest, latest, (double)readings / CALLS);
}
