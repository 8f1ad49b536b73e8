/* Exits, at a SIGTERM, with the number of SIGINTs that it has had. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t interrupts, ended;

static void note(int number) {
  if (number == SIGINT) interrupts++;
  else ended = 1;
}

int main(void) {
  signal(SIGINT, note);
  signal(SIGTERM, note);
  puts("waiting");
  fflush(stdout);
  while (!ended) usleep(1000);
  return interrupts;
}
