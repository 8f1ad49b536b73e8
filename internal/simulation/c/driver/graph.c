/* Clones and executables share the nodes of their graph, which then cannot change. */
#include "entry.h"

struct executable {
  struct graph *graph;
  uint32_t id;
  struct work *last_launch;
};

CUgraph graph_handle(struct graph *graph) {
  graph->references++;
  driver.last_graph_id++;
  return handle_new(GRAPH, graph);
}

void graph_release(struct graph *graph) {
  if (--graph->references) return;
  for (size_t i = 0; i < graph->count; i++) free(graph->nodes[i].after.members);
  free(graph->nodes);
  free(graph);
}

static CUresult clone_graph(CUgraph *clone, CUgraph handle) {
  RESOLVE(struct graph, graph, handle, GRAPH);
  return GIVE(clone, graph_handle(graph));
}

static CUresult destroy_graph(CUgraph handle) {
  RESOLVE(struct graph, graph, handle, GRAPH);
  graph_release(graph);
  handle_free(handle);
  return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *executable, CUgraph handle) {
  RESOLVE(struct graph, graph, handle, GRAPH);
  TRY(GIVE(executable, handle_new(EXECUTABLE, NEW(struct executable, .graph = graph, .id = ++driver.last_graph_id))));
  graph->references++;
  return CUDA_SUCCESS;
}

static CUresult destroy_executable(CUgraphExec handle) {
  RESOLVE(struct executable, executable, handle, EXECUTABLE);
  graph_release(executable->graph);
  work_release(executable->last_launch);
  free(executable);
  handle_free(handle);
  return CUDA_SUCCESS;
}

/* Commits the nodes to run after entry, and makes exit follow them all. */
static void run_nodes(const struct graph *graph, struct placement placement, struct work *entry, struct work *exit,
                      int64_t now) {
  struct work **works = allocated(calloc(graph->count + 1, sizeof *works));
  for (size_t i = 0; i < graph->count; i++) {
    const struct node *node = &graph->nodes[i];
    works[i] = work_new(&node->operation, placement.device, now);
    if (!node->after.count) work_follow(works[i], entry);
    for (size_t j = 0; j < node->after.count; j++) work_follow(works[i], works[node->after.members[j]]);
    placement.node = i;
    work_commit(works[i], &placement);
    work_follow(exit, works[i]);
  }
  for (size_t i = 0; i < graph->count; i++) work_release(works[i]);
  free(works);
}

static CUresult launch(CUgraphExec handle, CUstream stream_handle, bool per_thread) {
  RESOLVE_STREAM(stream, stream_handle, per_thread);
  TRY(capture_forbid(stream));
  int64_t now;
  TRY(stream_make_room(stream, &now));
  RESOLVE(struct executable, executable, handle, EXECUTABLE);

  struct work *entry = work_new_mark(now), *exit = work_new_mark(now);
  stream_order(entry, stream, now);
  work_follow(entry, executable->last_launch);
  work_commit(entry, NULL);
  struct placement placement = stream_placement(stream);
  placement.graph = executable->id;
  run_nodes(executable->graph, placement, entry, exit, now);
  work_follow(exit, entry);
  work_release(entry);
  stream_commit(stream, exit);

  work_release(executable->last_launch);
  executable->last_launch = work_retain(exit);
  return CUDA_SUCCESS;
}

ENTRY(cuGraphCreate, LOCK, (CUgraph *graph, unsigned flags), flags ? CUDA_ERROR_INVALID_VALUE : GIVE(graph, graph_handle(NEW(struct graph, 0))))
ENTRY(cuGraphClone, LOCK, (CUgraph *clone, CUgraph graph), clone_graph(clone, graph))
ENTRY(cuGraphDestroy, LOCK, (CUgraph graph), destroy_graph(graph))
ENTRY(cuGraphInstantiate_v2, LOCK,
      (CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit UNUSED, char *log UNUSED, size_t size UNUSED),
      instantiate(executable, graph))
ENTRY(cuGraphInstantiateWithFlags, LOCK, (CUgraphExec *executable, CUgraph graph, unsigned long long flags UNUSED),
      instantiate(executable, graph))
ENTRY(cuGraphExecDestroy, LOCK, (CUgraphExec executable), destroy_executable(executable))
ENTRY_PTSZ(cuGraphLaunch, (CUgraphExec executable, CUstream stream), launch(executable, stream, per_thread))
