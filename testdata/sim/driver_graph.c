// Graphs: capture, inspection and replay. A graph is a chain, whose nodes run back to back.
#include <stdlib.h>
#include <string.h>

#include "driver_state.h"

struct CUgraphNode_st {
  struct task task;
  CUgraph graph;
};

struct CUgraph_st {
  struct graph_identity identity;
  size_t count, room;
  CUgraphNode nodes;
  atomic_bool destroyed;
  CUgraph next;
};

struct CUgraphExec_st {
  struct graph_identity identity;
  uint32_t id_in_records;
  uint64_t duration;
  size_t count;
  struct task tasks[];
};

static _Atomic uint32_t
    last_id;            // shared, so that a graph and its executable never have the same id
static CUgraph graphs;  // never freed, so that a stale handle is caught

void add_node(CUgraph graph, const struct task *task) {
  if (graph->count == graph->room) {
    graph->room = 2 * graph->room + 16;
    graph->nodes = resize(graph->nodes, graph->room * sizeof *graph->nodes);
  }
  graph->nodes[graph->count++] = (struct CUgraphNode_st){*task, graph};
}

static CUresult begin_capture(CUstream stream) {
  if (stream == &current_context->default_stream) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  CUgraph graph = allocate(sizeof *graph);
  graph->identity.id = ++last_id;
  pthread_mutex_lock(&driver_lock);
  graph->next = graphs;
  stream->capture = graphs = graph;
  stream->capture_began = now_ns();
  stream->capture_invalid = false;
  pthread_mutex_unlock(&driver_lock);
  return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *graph) {
  if (!stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  pthread_mutex_lock(&driver_lock);
  *graph = stream->capture_invalid ? NULL : stream->capture;
  stream->capture = NULL;
  pthread_mutex_unlock(&driver_lock);
  return *graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode) {
  CUresult result = check_context();
  if (result) return result;
  struct {
    CUstream stream;
    int mode;
  } arguments = {stream, mode};
  struct api_call call;
  enter_api(&call, CBID_BEGIN_CAPTURE, __func__, &arguments, NULL);
  return exit_api(&call, begin_capture(resolve_stream(stream)));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  CUresult result = check_context();
  if (result) return result;
  void *arguments[] = {stream, graph};
  struct api_call call;
  enter_api(&call, CBID_END_CAPTURE, __func__, arguments, NULL);
  return exit_api(&call, end_capture(resolve_stream(stream), graph));
}

static CUresult check_graph(CUgraph graph) {
  CUresult result = check_driver();
  if (result) return result;
  if (!graph) return CUDA_ERROR_INVALID_VALUE;
  if (graph->destroyed) die("a destroyed graph was used");
  return CUDA_SUCCESS;
}

static CUresult check_node(CUgraphNode node) {
  return check_graph(node ? node->graph : NULL);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags) {
  CUresult result = check_graph(graph);
  if (result) return result;
  CUgraphExec exec = allocate(sizeof *exec + graph->count * sizeof *exec->tasks);
  exec->identity.id = ++last_id;
  exec->id_in_records = faults[RECORD_GRAPH_ID].on ? graph->identity.id : exec->identity.id;
  exec->count = graph->count;
  for (size_t i = 0; i < graph->count; i++) {
    exec->tasks[i] = graph->nodes[i].task;
    exec->duration += exec->tasks[i].duration;
  }
  announce(CBID_GRAPHEXEC_CREATED, &(struct graph_data){.graph = graph, .exec = exec});
  *out = exec;
  return CUDA_SUCCESS;
}

static void report_nodes(CUgraphExec exec, const struct work *replay) {
  uint64_t at = replay->start;
  for (size_t i = 0; i < exec->count; i++) {
    struct work work = exec->tasks[i].work;
    work.start = at;
    work.end = at += exec->tasks[i].duration;
    work.device = replay->device;
    work.stream = replay->stream;
    work.correlation = replay->correlation;
    work.graph = replay->graph;
    report(&work);
  }
}

static CUresult replay(CUgraphExec exec, CUstream stream, uint32_t correlation) {
  if (!exec) return CUDA_ERROR_INVALID_VALUE;
  if (stream->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  struct work work = {
      .kind = KIND_GRAPH_TRACE,
      .start = reserve(stream, exec->duration),
      .device = stream->device,
      .stream = stream->id,
      .correlation = correlation,
      .graph = exec->id_in_records,
  };
  work.end = work.start + exec->duration;
  if (!observer) return CUDA_SUCCESS;
  if (observer->traces_graphs()) {
    report(&work);
  } else {
    report_nodes(exec, &work);
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  CUresult result = check_context();
  if (result) return result;
  void *arguments[] = {exec, stream};
  struct api_call call;
  enter_api(&call, CBID_GRAPH_LAUNCH, __func__, arguments, NULL);
  return exit_api(&call, replay(exec, resolve_stream(stream), call.data.correlation));
}

CUresult cuGraphDestroy(CUgraph graph) {
  CUresult result = check_graph(graph);
  if (!result) graph->destroyed = true;
  return result;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  CUresult result = check_driver();
  if (result) return result;
  if (!exec) return CUDA_ERROR_INVALID_VALUE;
  announce(CBID_GRAPHEXEC_DESTROY_STARTING, &(struct graph_data){.exec = exec});
  free(exec);
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  CUresult result = check_graph(graph);
  if (result) return result;
  for (size_t i = 0; nodes && i < *count; i++)
    nodes[i] = i < graph->count ? &graph->nodes[i] : NULL;
  if (!nodes || *count > graph->count) *count = graph->count;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, int *type) {
  static const int types[] = {
      [KIND_CONCURRENT_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
      [KIND_MEMCPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
      [KIND_MEMCPY2] = CU_GRAPH_NODE_TYPE_MEMCPY,
      [KIND_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET,
  };
  CUresult result = check_node(node);
  if (!result) *type = types[node->task.work.kind];
  return result;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params) {
  CUresult result = check_node(node);
  if (result) return result;
  CUfunction function = node->task.function;
  if (!function) return CUDA_ERROR_INVALID_VALUE;
  *params = faults[KERN_HANDLES].on ? (CUDA_KERNEL_NODE_PARAMS){.kern = kernel_of(function)}
                                    : (CUDA_KERNEL_NODE_PARAMS){.func = function};
  memcpy(params->grid, node->task.work.grid, sizeof params->grid);
  memcpy(params->block, node->task.work.block, sizeof params->block);
  return CUDA_SUCCESS;
}

// Capture never makes a child graph, so no node holds one.
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) {
  CUresult result = check_node(node);
  return result ? result : CUDA_ERROR_INVALID_VALUE;
}
