/* Programs that run for long, as servers do. */
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "cases.h"

SITE void prepare(double ms) { COMPUTE(ms); }

SITE void step(double gpu_ms) { RUN(heavy, gpu_ms); }

/* steps COUNT GPU_MS HOST_MS */
CASE(steps) {
  start_gpu();
  for (int left = atoi(arguments[0]); left > 0; left--) {
    prepare(atof(arguments[2]));
    step(atof(arguments[1]));
  }
}

/* busy_until_killed COUNT: a kernel is pending at every moment. */
CASE(busy_until_killed) {
  start_gpu();
  CUstream streams[] = {new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING)};
  for (int i = 0; i < atoi(arguments[0]); i++) {
    LAUNCH(gpu.heavy, 1, 32, streams[i % 2], 8);
    CHECK(cuStreamSynchronize(streams[(i + 1) % 2]));
  }
  syscall(SYS_kill, getpid(), SIGKILL); /* as from outside: raise would give warning */
}

static bool input_is_closed(void) { return poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) > 0; }

/* Steps until its input is closed, and prints how many sockets it was given. */
CASE(until_closed) {
  int sockets = 0;
  for (int fd = 0; fd < 1024; fd++) sockets += getsockopt(fd, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) == 0;
  printf("sockets=%d\n", sockets);
  start_gpu();
  while (!input_is_closed()) {
    prepare(2);
    step(8);
  }
}

SITE void stuck(double ms) { RUN(heavy, ms); }

/* hang MS: one long wait among short ones. */
CASE(hang) {
  start_gpu();
  for (int i = 0; i < 5; i++) RUN(light, 10);
  PRINT_MS("stuck", stuck(atof(arguments[0])));
  RUN(light, 10);
}

SITE void await_request(int connection, int poller) {
  if (poller >= 0) EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, -1) == 1);
  EXPECT(read(connection, &(char){0}, 1) == 1);
}

/* Listens on a local address that the kernel picks. */
static int listen_anywhere(int family) {
  struct sockaddr_in address = {.sin_family = family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int listener = socket(family, SOCK_STREAM, 0);
  EXPECT(bind(listener, (void *)&address, family == AF_UNIX ? sizeof address.sin_family : sizeof address) == 0 && listen(listener, 1) == 0);
  return listener;
}

static int connect_to(int listener) {
  struct sockaddr_storage address;
  socklen_t size = sizeof address;
  EXPECT(getsockname(listener, (void *)&address, &size) == 0);
  int client = socket(address.ss_family, SOCK_STREAM, 0);
  EXPECT(connect(client, (void *)&address, size) == 0);
  return client;
}

/* A process with no CUDA call is seen from its first sample, which takes processor time, however busy the machine is. */
static void get_sampled(void) {
  for (double end = cpu_ms() + 60; cpu_ms() < end;) prepare(1);
}

static void pass_byte(int from, int to) { EXPECT(read(from, &(char){0}, 1) == 1 && write(to, "!", 1) == 1); }

/* requests server|epoll|client|local_client|pair|fronted: the same waits, at either end of a connection, on a
 * socketpair, or on a pipe from a parent that serves the connection. */
CASE(requests) {
  enum { count = 80, apart_us = 12000 };
  const char *end = arguments[0];
  int listener = listen_anywhere(strcmp(end, "local_client") == 0 ? AF_UNIX : AF_INET);
  int client = connect_to(listener), server = accept(listener, NULL, NULL);
  int mine = strstr(end, "client") ? client : server, other = strstr(end, "client") ? server : client, poller = -1;
  if (strcmp(end, "pair") == 0) {
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    mine = ends[0], other = ends[1];
  }
  if (strcmp(end, "epoll") == 0) {
    poller = epoll_create1(0);
    EXPECT(epoll_ctl(poller, EPOLL_CTL_ADD, mine, &(struct epoll_event){.events = EPOLLIN}) == 0);
  }
  int in = mine, out = mine;
  if (strcmp(end, "fronted") == 0) {
    int jobs[2], answers[2];
    EXPECT(pipe(jobs) == 0 && pipe(answers) == 0);
    if (fork() != 0) {
      EXPECT(poll(&(struct pollfd){.fd = answers[0], .events = POLLIN}, 1, -1) == 1);
      get_sampled();
      for (int i = 0; i <= count; i++) pass_byte(answers[0], mine), pass_byte(mine, jobs[1]);
      wait(NULL);
      return;
    }
    in = jobs[0], out = answers[1];
  }
  start_gpu();
  if (fork() == 0) {
    get_sampled();
    for (int i = 0; i <= count; i++) EXPECT(read(other, &(char){0}, 1) == 1 && usleep(apart_us) == 0 && write(other, "?", 1) == 1);
    _exit(0);
  }
  EXPECT(write(out, "!", 1) == 1 && read(in, &(char){0}, 1) == 1); /* until the others are ready */
  for (int i = 0; i < count; i++) {
    EXPECT(write(out, "!", 1) == 1);
    await_request(in, poller);
    step(8);
  }
  wait(NULL);
}

static sem_t queued, answered;
enum { handed_on_count = 40 };

SITE void next_job(void) { EXPECT(sem_wait(&queued) == 0); }

static void *serve_one(void *unused) {
  CHECK(cuCtxSetCurrent(gpu.context));
  step(8);
  return unused;
}

static void *serve_queue(void *unused) {
  for (int i = 0; i < handed_on_count; i++) {
    next_job();
    serve_one(NULL);
    sem_post(&answered);
  }
  return unused;
}

static void *accept_nothing(void *listener) {
  accept(*(int *)listener, NULL, NULL);
  return NULL;
}

/* handed_on queue|thread|batches [stay]: requests reach the GPU through a queue, or on a new thread each.
 * Batches come through the same queue as late, while a listener waits in vain. To stay is to wait for one more. */
CASE(handed_on) {
  int listener = listen_anywhere(AF_INET);
  bool has_queue = strcmp(arguments[0], "thread") != 0, has_client = strcmp(arguments[0], "batches") != 0;
  if (has_client && fork() == 0) {
    for (int i = 0; i < handed_on_count; i++) {
      EXPECT(usleep(16000) == 0);
      int server = connect_to(listener);
      EXPECT(read(server, &(char){0}, 1) == 0);
      close(server);
    }
    _exit(0);
  }
  start_gpu();
  pthread_t thread;
  EXPECT(has_client || pthread_create(&thread, NULL, accept_nothing, &listener) == 0);
  EXPECT(!has_queue || pthread_create(&thread, NULL, serve_queue, NULL) == 0);
  for (int i = 0; i < handed_on_count; i++) {
    int client = has_client ? accept(listener, NULL, NULL) : usleep(16000) - 1;
    EXPECT(has_queue ? sem_post(&queued) == 0 && sem_wait(&answered) == 0 : pthread_create(&thread, NULL, serve_one, NULL) == 0 && pthread_join(thread, NULL) == 0);
    close(client);
  }
  wait(NULL);
  if (arguments[1]) {
    printf("waiting pid=%d\n", getpid());
    accept(listener, NULL, NULL);
  }
}

static void *queue_messages(void *broker) {
  for (int i = 0; i < handed_on_count; i++) await_request(*(int *)broker, -1), sem_post(&queued);
  return NULL;
}

/* brokered direct|queue: requests come over a connection to ActiveMQ's port, on an address of this process's own. */
CASE(brokered) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(61616), .sin_addr.s_addr = htonl(INADDR_LOOPBACK + getpid())};
  int listener = socket(AF_INET, SOCK_STREAM, 0), broker = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
  EXPECT(connect(broker, (void *)&address, sizeof address) == 0);
  int consumer = accept(listener, NULL, NULL);
  close(listener); /* or the broker would count as a server of this run's */
  start_gpu();
  if (fork() == 0) {
    for (int i = 0; i < handed_on_count; i++) EXPECT(usleep(24000) == 0 && write(consumer, "?", 1) == 1);
    _exit(0);
  }
  pthread_t reader;
  if (strcmp(arguments[0], "queue") == 0) {
    EXPECT(pthread_create(&reader, NULL, queue_messages, &broker) == 0);
    serve_queue(NULL);
  } else {
    for (int i = 0; i < handed_on_count; i++) await_request(broker, -1), step(8);
  }
  wait(NULL);
}
