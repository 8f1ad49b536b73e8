/* A process's life: its settings, its link to the collector, and fork. */
#include "library.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct gb_state gb;

static void before_fork(void) {
  gb_acquire(&gb.loader_lock);
}

static void after_fork_in_parent(void) {
  gb_release(&gb.loader_lock);
}

/* The child starts again: it has neither the parent's mapping nor its timers. */
static void after_fork_in_child(void) {
  GB_KEEP_ERRNO;
  gb_release(&gb.loader_lock);
  gb.link = GB_UNLINKED;
  gb.shared = NULL;
  gb.uses_cuda = false;
  gb.driver_started = 0;
  gb.published_changes = 0;
  gb_timing_after_fork();
  gb_threads_after_fork();
}

static void read_environment(void) {
  const char *socket = getenv("GPUBLAME_SOCKET"), *duties = getenv("GPUBLAME_DUTIES");
  memset(gb.duties, GB_DUTY_SKIP, sizeof gb.duties);
  if (!socket || !duties || strlen(socket) >= sizeof gb.socket || strlen(duties) != GB_FUNCTION_END - 1) return;
  if (pthread_key_create(&gb.thread_key, gb_thread_exits) != 0) return;
  strcpy(gb.socket, socket);
  memcpy(gb.duties + 1, duties, GB_FUNCTION_END - 1);
  gb.cupti_path = getenv("GPUBLAME_CUPTI");
  gb.cupti_folders = getenv("GPUBLAME_CUPTI_FOLDERS");
  /* The file's name, not argv[0], which a program may fill with anything. */
  const char *path = (const char *)getauxval(AT_EXECFN), *slash = path ? strrchr(path, '/') : NULL;
  if (path) strncpy(gb.program, slash ? slash + 1 : path, sizeof gb.program - 1);
  gb.active = true;
}

/* Any entry point may run first: other libraries' constructors precede ours. */
void gb_configure(void) {
  enum { NOT_YET, UNDER_WAY, DONE };
  if (gb_load(&gb.configured) == DONE) return;
  if (!gb_swap_if(&gb.configured, NOT_YET, UNDER_WAY)) {
    while (gb_load(&gb.configured) != DONE) sched_yield();
    return;
  }
  GB_KEEP_ERRNO;
  read_environment();
  gb_store(&gb.configured, DONE);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((constructor)) static void start(void) {
  GB_KEEP_ERRNO;
  gb_configure();
  if (gb.active) gb_list_thread(&gb_self);
}

/* Never blocks: the collector may be stopped, or gone. */
static int connect_to_collector(void) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  size_t length = strlen(gb.socket);
  memcpy(address.sun_path + 1, gb.socket, length);
  int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0) return -1;
  /* Once the collector is gone, anybody can take its name. */
  struct ucred peer;
  socklen_t size = sizeof peer;
  if (connect(connection, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
      getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
    return connection;
  close(connection);
  return -1;
}

static int create_memory(void) {
  /* Growing a file past this limit would raise SIGXFSZ. */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(struct gb_shared)) return -1;
  int memory = memfd_create("gpublame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (memory < 0) return -1;
  if (ftruncate(memory, sizeof(struct gb_shared)) == 0 &&
      fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
    return memory;
  close(memory);
  return -1;
}

static bool send_descriptor(int connection, int descriptor) {
  char byte = 0;
  union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof descriptor)];
  } control = {.header = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  return sendmsg(connection, &message, MSG_NOSIGNAL) == 1;
}

static struct gb_shared *share_memory(int connection) {
  int memory = create_memory();
  if (memory < 0) return NULL;
  struct gb_shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory, 0);
  if (shared == MAP_FAILED) {
    shared = NULL;
  } else {
    /* The collector takes the end of this mapping for the end of the process. */
    madvise(shared, sizeof *shared, MADV_DONTFORK);
    madvise(shared, sizeof *shared, MADV_DONTDUMP);
    memcpy(shared->status.program, gb.program, sizeof gb.program);
    if (!send_descriptor(connection, memory)) {
      munmap(shared, sizeof *shared);
      shared = NULL;
    }
  }
  close(memory);
  return shared;
}

bool gb_link_to_collector(void) {
  if (gb_load(&gb.link) == GB_UNLINKED && gb_swap_if(&gb.link, GB_UNLINKED, GB_LINKING)) {
    int connection = connect_to_collector();
    if (connection >= 0) {
      gb.shared = share_memory(connection);
      close(connection);
    }
    gb_store(&gb.link, gb.shared ? GB_LINKED : GB_LINK_FAILED);
  }
  while (gb_load(&gb.link) == GB_LINKING) sched_yield();
  return gb.shared != NULL;
}
