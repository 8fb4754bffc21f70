// How the simulated driver tells the simulated CUPTI what it does. Nothing here exists in real
// CUDA.
#pragma once
#include "base.h"
#include "cupti.h"

// One piece of work, or one wait. Times are those of now_ns.
struct work {
  uint32_t kind;
  uint32_t detail;  // the direction of a copy, the value of a memset, or the type of a wait
  uint64_t start, end, bytes;
  uint32_t device, peer_device, stream, correlation, graph;
  uint32_t grid[3], block[3];
  const char *name;
  CUresult result;  // of a query
};

// Graphs and executable graphs both begin with this.
struct graph_identity {
  uint32_t id;
};

struct observer {
  void (*record)(const struct work *work);
  bool (*traces_graphs)(void);
  void (*notify)(uint32_t domain, uint32_t id, const void *data);
  void (*release_names)(void);  // returns once no undelivered record points to a kernel name
  void (*step_clock)(int64_t ns);
  void (*write_stats)(void);
};

struct driver_seam {
  int (*version)(void);
  void (*observe)(const struct observer *observer);
  uint64_t (*capturing_since)(void);  // 0 if no stream is being captured
};

__attribute__((visibility("default"))) extern const struct driver_seam sim_driver;

static inline uint32_t context_id(uint32_t device) {
  return device + 1;
}
