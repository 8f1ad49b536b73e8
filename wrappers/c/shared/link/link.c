/* Bringing the collector this process's shared memory. All of it is safe in a
 * signal handler, and none of it blocks: the collector may be stopped, or gone. */
#include "library.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

union gb_lineage gb_lineage;

/* libc's close, connect and sendmsg would act on a pending pthread_cancel, in the
 * middle of whatever the signal interrupted. */
static void discard(int descriptor) { syscall(SYS_close, descriptor); }

static int connect_to(const char *suffix, int type) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  char *end = stpcpy(stpcpy(address.sun_path + 1, gb.socket), suffix);
  int connection = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0 || syscall(SYS_connect, connection, &address, end - (char *)&address) == 0) return connection;
  discard(connection);
  return -1;
}

/* The collector holds this name while some process of the run uses CUDA. */
static int connect_to_beacon(void) { return connect_to(".cuda", SOCK_DGRAM); }

bool gb_run_uses_cuda(void) {
  int connection = connect_to_beacon();
  if (connection >= 0) discard(connection);
  return connection >= 0;
}

/* A wait outside CUDA is seen only if the collector looks while it lasts. */
void gb_wake_collector(void) {
  int connection = gb_swap_if(&gb.shared->status.collector_rests, 1, 0) ? connect_to_beacon() : -1;
  if (connection < 0) return;
  syscall(SYS_sendto, connection, "", 1, MSG_NOSIGNAL, NULL, 0);
  discard(connection);
}

/* Spares the program the cost of records that nobody will read. A collector that is
 * only stopped, or has another number in our namespace, passes one of these tests. */
void gb_pause_if_abandoned(void) {
  GB_KEEP_ERRNO;
  if (kill(gb.collector, 0) != 0 && errno == ESRCH && !gb_run_uses_cuda()) gb_store(&gb.shared->status.control, GB_CONTROL_PAUSE);
}

/* Once the collector is gone, anybody can take its name. */
static bool is_ours(int connection) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* The collector notes a connection from another user, and needs nothing more. */
void gb_tell_of_other_user(void) {
  int connection = geteuid() == gb.user ? -1 : connect_to("", SOCK_SEQPACKET);
  if (connection >= 0) discard(connection);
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
  discard(memory);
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
  return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == 1;
}

/* Where address space is limited, the rings get a small part of it. */
static uint32_t affordable_chunks(void) {
  enum { FEWEST = 256 };
  size_t count = gb_address_limit() / 64 / sizeof(struct gb_chunk) & -64;
  return count < FEWEST ? FEWEST : count > GB_CHUNKS ? GB_CHUNKS : count;
}

static struct gb_shared *share_memory(int connection) {
  int memory = create_memory();
  if (memory < 0) return NULL;
  gb.chunk_count = affordable_chunks();
  size_t size = offsetof(struct gb_shared, chunks) + gb.chunk_count * sizeof(struct gb_chunk);
  struct gb_shared *shared = gb_map(size, memory);
  if (shared == MAP_FAILED) {
    shared = NULL;
  } else {
    /* The collector takes the end of this mapping for the end of the process. */
    madvise(shared, size, MADV_DONTFORK);
    madvise(shared, size, MADV_DONTDUMP);
    madvise(&gb_lineage, sizeof gb_lineage, MADV_WIPEONFORK);
    gb_lineage.has_mapping = true;
    memcpy(shared->status.program, gb.program, sizeof gb.program);
    memcpy(shared->status.rank, gb.rank, sizeof gb.rank);
    for (uint32_t word = gb.chunk_count / 64; word < GB_CHUNKS / 64; word++) shared->chunk_taken[word] = UINT64_MAX;
    shared->status.control = gb.first_control;
    if (!send_descriptor(connection, memory)) {
      munmap(shared, size);
      shared = NULL;
    }
  }
  discard(memory);
  return shared;
}

bool gb_link_to_collector(void) {
  gb_notice_fork();
  if (gb_load(&gb.link) == GB_UNLINKED && gb_swap_if(&gb.link, GB_UNLINKED, GB_LINKING)) {
    int connection = connect_to("", SOCK_SEQPACKET);
    if (connection >= 0) {
      if (is_ours(connection)) gb_store(&gb.shared, share_memory(connection));
      discard(connection);
    }
    gb_store(&gb.link, gb.shared ? GB_LINKED : GB_LINK_FAILED);
  }
  while (gb_load(&gb.link) == GB_LINKING) sched_yield();
  return gb.shared != NULL;
}
