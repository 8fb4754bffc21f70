// What the files of the simulated driver share.
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "seam.h"

#define DEVICE_MEMORY (80ull << 30)

struct CUstream_st {
  uint32_t id, device;
  uint64_t idle_at;  // when the last work given to it ends
  CUgraph capture;
  uint64_t capture_began;
  bool capture_invalid;
  CUstream next;
};

struct CUctx_st {
  uint32_t device;
  size_t allocated;
  uint64_t idle_at;
  struct CUstream_st default_stream;
};

// Work that has no place on a timeline yet: a launch, or a node of a graph.
struct task {
  struct work work;
  uint64_t duration;
  CUfunction function;
};

// Guards streams, contexts, modules and allocations. It is never held across a call into CUPTI.
extern pthread_mutex_t driver_lock;
extern const struct observer *_Atomic observer;
extern _Thread_local CUcontext current_context;

// driver_device.c
void refuse_during_injection(void);
CUresult check_driver(void);
CUresult check_context(void);
uint64_t reserve(CUstream stream,
                 uint64_t duration);  // books the next free time, and returns its start

// driver_trace.c
struct api_call {
  uint32_t id;
  struct api_data data;
  uint64_t scratch;
};
uint32_t next_correlation(void);
void report(const struct work *work);
void announce(uint32_t id, void *descriptor);
void enter_api(struct api_call *call, uint32_t id, const char *function, const void *params,
               const char *symbol);
CUresult exit_api(struct api_call *call, CUresult result);

// driver_stream.c
CUstream resolve_stream(CUstream stream);
void submit(CUstream stream, struct task *task);
uint64_t capturing_since(void);

// driver_module.c
CUkernel kernel_of(CUfunction function);

// driver_graph.c
void add_node(CUgraph graph, const struct task *task);
