// The part of CUPTI that the simulator implements. Numbers and layouts mirror cupti_activity.h,
// cupti_callbacks.h, cupti_driver_cbid.h and cupti_result.h.
#pragma once
#include "driver.h"

typedef enum {
  CUPTI_SUCCESS = 0,
  CUPTI_ERROR_INVALID_PARAMETER = 1,
  CUPTI_ERROR_INVALID_OPERATION = 7,
  CUPTI_ERROR_PARAMETER_SIZE_NOT_SUFFICIENT = 10,
  CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
  CUPTI_ERROR_NOT_INITIALIZED = 15,
  CUPTI_ERROR_INVALID_KIND = 21,
  CUPTI_ERROR_NOT_SUPPORTED = 27,
  CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,
  CUPTI_ERROR_UNKNOWN = 999,
} CUptiResult;

enum {
  KIND_MEMCPY = 1,
  KIND_MEMSET = 2,
  KIND_KERNEL = 3,
  KIND_DRIVER = 4,
  KIND_RUNTIME = 5,
  KIND_CONCURRENT_KERNEL = 10,
  KIND_MEMCPY2 = 22,
  KIND_SYNCHRONIZATION = 38,
  KIND_GRAPH_TRACE = 51,
};
enum { COPY_HTOD = 1, COPY_DTOH = 2, COPY_DTOD = 8, COPY_PTOP = 10 };
enum { MEMORY_PINNED = 2, MEMORY_DEVICE = 3 };
enum { SYNC_EVENT = 1, SYNC_STREAM_WAIT_EVENT = 2, SYNC_STREAM = 3, SYNC_CONTEXT = 4 };
enum { FLUSH_FORCED = 1, ATTRIBUTE_POOL_LIMIT = 2 };
enum { DOMAIN_DRIVER_API = 1, DOMAIN_RESOURCE = 3, DOMAIN_STATE = 6 };
enum { SITE_ENTER = 0, SITE_EXIT = 1 };
enum {
  CBID_LAUNCH_KERNEL = 307,
  CBID_END_CAPTURE = 497,
  CBID_GRAPH_LAUNCH = 514,
  CBID_BEGIN_CAPTURE = 539
};
enum { CBID_INIT_FINISHED = 5, CBID_GRAPHEXEC_CREATED = 18, CBID_GRAPHEXEC_DESTROY_STARTING = 19 };
enum { CBID_FATAL_ERROR = 1 };

// CUpti_CallbackData
struct api_data {
  uint32_t site;
  const char *function;
  const void *params;
  void *result;
  const char *symbol;
  CUcontext context;
  uint32_t context_id;
  uint64_t *correlation_data;
  uint32_t correlation;
};

// CUpti_ResourceData
struct resource_data {
  CUcontext context;
  CUstream stream;
  void *descriptor;
};

// CUpti_GraphData
struct graph_data {
  CUgraph graph, original_graph;
  CUgraphNode node, original_node;
  int node_type;
  CUgraphNode dependency;
  CUgraphExec exec;
};

// CUpti_StateData
struct state_data {
  CUptiResult result;
  const char *message;
};

typedef void (*subscriber_func)(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void (*request_func)(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void (*complete_func)(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                              size_t valid);

#pragma GCC visibility push(default)

CUptiResult cuptiGetVersion(uint32_t *version);
CUptiResult cuptiGetResultString(CUptiResult result, const char **text);
CUptiResult cuptiGetTimestamp(uint64_t *timestamp);
CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t *id);
CUptiResult cuptiGetGraphExecId(CUgraphExec exec, uint32_t *id);
CUptiResult cuptiFinalize(void);

CUptiResult cuptiSubscribe(void **handle, subscriber_func callback, void *user);
CUptiResult cuptiUnsubscribe(void *handle);
CUptiResult cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id);
CUptiResult cuptiEnableDomain(uint32_t enable, void *handle, uint32_t domain);

CUptiResult cuptiActivityRegisterCallbacks(request_func request, complete_func complete);
CUptiResult cuptiActivityRegisterTimestampCallback(uint64_t (*timestamp)(void));
CUptiResult cuptiActivityEnable(uint32_t kind);
CUptiResult cuptiActivityDisable(uint32_t kind);
CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t enable);
CUptiResult cuptiActivitySetAttribute(uint32_t attribute, size_t *size, void *value);
CUptiResult cuptiActivityFlushAll(uint32_t flags);
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, void **record);
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count);

#pragma GCC visibility pop
