/* Timing a graph as a whole, where timing each node would slow the program: that adds about
 * 1 us a node to the launch. Some launches still give their nodes, and attribution
 * fits those to the others. The last of them is of no use: whole launches overwrite its times.
 *
 * CUPTI has one switch for this, for all threads. It crashes on a graph that is launched with
 * the switch on but was instantiated with it off. So each call on an executable graph first
 * sets the switch, and once two such calls overlap it stays off. */
#include "cupti_state.h"

#include <stdlib.h>

enum {
  OLDEST_VERSION = 130000, /* that this was tried with */
  FEWEST_NODES = 32,
  /* So many launches give their nodes at first, and then two in so many. */
  FIRST_LAUNCHES = 16, NODES_PERIOD = 512,
  /* Nodes are too dear if a launch takes one part in this many of the time between two. */
  DEAR_SHARE = 12,
  LONGEST_WAIT_NS = 200000000,
  GRAPH_BITS = 12,
};

/* An executable graph that was instantiated with the switch on. One that has lost its place counts as any other. */
static struct graph {
  uint64_t handle;
  int64_t launched_at;
  uint32_t launches;
  enum stage { BY_NODES, SHOWS_NODES, LOSES_NODES, WHOLE } latest;
  int dear; /* rises with each launch whose nodes were too dear, and falls with each other */
  int64_t launch_length; /* of the latest, if that gave its nodes */
} graphs[1 << GRAPH_BITS];

static struct {
  gb_lock lock; /* held throughout a call on an executable graph */
  bool is_allowed, is_on;
} whole;

static struct graph *place_of(uint64_t handle) { return &graphs[gb_hash(handle, GRAPH_BITS)]; }

static bool switch_to(bool on) {
  if (on != whole.is_on && (on ? gb_cupti.enable : gb_cupti.disable)(GB_ACTIVITY_GRAPH) == 0) gb_store(&whole.is_on, on);
  return whole.is_on;
}

/* Every call on an executable graph must be seen. */
void gb_allow_whole_graphs(void) {
  for (unsigned function = 1; function < GB_DRIVER_END; function++)
    if (gb.roles[function] == GB_ROLE_SKIP && strncmp(gb_functions[function].name, "cuGraph", strlen("cuGraph")) == 0) return;
  gb_store(&whole.is_allowed, gb_cupti.version >= OLDEST_VERSION);
}

/* The holder of the lock may be blocked in its launch, perhaps for this thread's sake, so it gets only so long. */
void gb_forbid_whole_graphs(void) {
  __atomic_store_n(&whole.is_allowed, false, __ATOMIC_SEQ_CST);
  bool is_locked = false;
  for (int64_t deadline = gb_now() + LONGEST_WAIT_NS; __atomic_load_n(&whole.is_on, __ATOMIC_SEQ_CST) && !is_locked && gb_now() < deadline;)
    if (!(is_locked = gb_swap_if(&whole.lock, 0, 1))) sched_yield();
  if (gb_load(&whole.is_on)) {
    gb_cupti.disable(GB_ACTIVITY_GRAPH);
    gb_store(&whole.is_on, false);
  }
  if (is_locked) gb_release(&whole.lock);
}

void gb_whole_graphs_after_fork(void) { whole.lock = whole.is_allowed = whole.is_on = 0; }

/* Other kinds of node wait for the host or for other streams, or decide what runs. */
static bool has_only_plain_work(uint64_t graph) {
  enum { KERNEL, COPY, MEMSET, EMPTY = 5 };
  int (*get_nodes)(uint64_t, void **, size_t *) = gb_symbol_target(GB_F_cuGraphGetNodes);
  int (*get_type)(void *, int *) = gb_symbol_target(GB_F_cuGraphNodeGetType);
  size_t count = 0;
  if (!graph || !get_nodes || !get_type || get_nodes(graph, NULL, &count) != 0 || count < FEWEST_NODES) return false;
  void **nodes = calloc(count, sizeof *nodes);
  bool is_plain = nodes && get_nodes(graph, nodes, &count) == 0;
  for (size_t i = 0; is_plain && i < count; i++) {
    int type;
    is_plain = get_type(nodes[i], &type) == 0 && (type == KERNEL || type == COPY || type == MEMSET || type == EMPTY);
  }
  free(nodes);
  return is_plain;
}

static enum stage next_stage(struct graph *graph, int64_t now) {
  if (graph->launch_length) {
    graph->dear += graph->launch_length * DEAR_SHARE > now - graph->launched_at ? 1 : -1;
    graph->dear = graph->dear < -FIRST_LAUNCHES ? -FIRST_LAUNCHES : graph->dear > FIRST_LAUNCHES ? FIRST_LAUNCHES : graph->dear;
  }
  graph->launched_at = now;
  graph->launch_length = 0;
  /* CUPTI may allocate as it switches on, which would break a capture. */
  if (++graph->launches <= FIRST_LAUNCHES || graph->dear <= 0 || (!whole.is_on && gb_load(&gb.captures))) return BY_NODES;
  if (graph->latest != WHOLE) return graph->latest + 1;
  return graph->launches % NODES_PERIOD ? WHOLE : SHOWS_NODES;
}

void gb_before_graph_call(struct gb_call *call, enum gb_graph_use use, uint64_t handle) {
  GB_KEEP_ERRNO;
  call->holds_graphs = gb_load(&whole.is_allowed) && gb_swap_if(&whole.lock, 0, 1);
  if (!call->holds_graphs) {
    if (gb_load(&whole.is_allowed) || gb_load(&whole.is_on)) gb_forbid_whole_graphs();
    return;
  }
  struct graph *graph = place_of(handle);
  bool is_known = use != GB_GRAPH_MAKE && handle && graph->handle == handle;
  if (is_known && use == GB_GRAPH_LAUNCH) {
    graph->latest = next_stage(graph, call->start);
    call->operands.flags = graph->latest == SHOWS_NODES ? GB_CALL_SHOWS_NODES : graph->latest == LOSES_NODES ? GB_CALL_LOSES_NODES : 0;
  }
  bool wanted = use == GB_GRAPH_MAKE ? has_only_plain_work(handle) : is_known && graph->latest == WHOLE;
  if (!whole.is_on && gb_load(&gb.captures)) wanted = false;
  switch_to(wanted);
  /* A call that overlaps this one may have found the switch still off. */
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (!gb_load(&whole.is_allowed)) switch_to(false);
  /* Nothing says that a graph which was changed with the switch off may still be launched with it on. */
  if (is_known && !whole.is_on && (use == GB_GRAPH_CHANGE || graph->latest == WHOLE)) graph->handle = 0;
}

void gb_after_graph_call(struct gb_call *call, enum gb_graph_use use, uint64_t handle) {
  struct graph *graph = place_of(handle);
  if (use == GB_GRAPH_LAUNCH && graph->handle == handle && !whole.is_on) graph->launch_length = gb_now() - call->start;
  if (use == GB_GRAPH_MAKE && handle && (whole.is_on || graph->handle == handle)) *graph = (struct graph){.handle = whole.is_on ? handle : 0};
  gb_release(&whole.lock);
}
