/* A program for a shell to control. */
#include "cases.h"

static volatile sig_atomic_t received[NSIG];

static void count(int number) { received[number]++; }

static void tidy_up_and_stop(int number) {
  (void)number;
  sleep_ms(100);
  EXPECT(write(1, "tidied\n", 7) == 7);
  raise(SIGSTOP);
}

/* Answers each line with the signals that it has had. arguments[0] is a habit. */
CASE(converse) {
  signal(SIGINT, count);
  signal(SIGWINCH, count);
  if (strcmp(arguments[0], "never_stops") == 0) signal(SIGTSTP, SIG_IGN);
  if (strcmp(arguments[0], "tidies_up") == 0) signal(SIGTSTP, tidy_up_and_stop);
  if (strcmp(arguments[0], "leads_a_group") == 0) CHECK(setpgid(0, 0));
  start_gpu();
  printf("ready pid=%d\n", getpid());
  for (char line[64]; fgets(line, sizeof line, stdin) && strcmp(line, "quit\n") != 0;) {
    if (strcmp(line, "suspend\n") == 0) raise(SIGTSTP);
    RUN(light, 1);
    printf("interrupts=%d resizes=%d.\n", received[SIGINT], received[SIGWINCH]);
  }
  exit(3);
}

static void report(int number) { dprintf(1, "%d\n", number); }

/* Prints the number of each signal that it gets, until its input ends. */
CASE(list_signals) {
  for (int number = 1; number < NSIG; number++) signal(number, report);
  printf("ready pid=%d\n", getpid());
  while (getchar() != EOF) {}
}
