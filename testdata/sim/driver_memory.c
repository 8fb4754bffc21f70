// Device memory is only counted, and a copy only takes time: no byte moves.
#include <stdlib.h>

#include "driver_state.h"

enum { LATENCY = 1500, MEMSET_BYTES_PER_NS = 2000, ALIGNMENT = 512 };

static const uint64_t bytes_per_ns[] = {
    [COPY_HTOD] = 25, [COPY_DTOH] = 25, [COPY_DTOD] = 1000, [COPY_PTOP] = 200};

struct allocation {
  CUdeviceptr address;
  size_t bytes;
  CUcontext context;
  struct allocation *next;
};

static struct allocation *allocations;

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  static CUdeviceptr next_address = 1ull << 56;  // no host pointer is this high
  CUresult result = check_context();
  if (result) return result;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&driver_lock);
  if (bytes > DEVICE_MEMORY - current_context->allocated) {
    result = CUDA_ERROR_OUT_OF_MEMORY;
  } else {
    struct allocation *allocation = allocate(sizeof *allocation);
    *allocation = (struct allocation){next_address, bytes, current_context, allocations};
    allocations = allocation;
    current_context->allocated += bytes;
    *address = next_address;
    next_address += (bytes / ALIGNMENT + 1) * ALIGNMENT;
  }
  pthread_mutex_unlock(&driver_lock);
  return result;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  CUresult result = check_context();
  if (result) return result;
  pthread_mutex_lock(&driver_lock);
  struct allocation **link = &allocations;
  while (*link && (*link)->address != address) link = &(*link)->next;
  struct allocation *allocation = *link;
  if (allocation) {
    *link = allocation->next;
    allocation->context->allocated -= allocation->bytes;
    free(allocation);
  } else {
    result = CUDA_ERROR_INVALID_VALUE;
  }
  pthread_mutex_unlock(&driver_lock);
  return result;
}

CUresult cuMemAllocHost_v2(void **memory, size_t bytes) {
  CUresult result = check_context();
  if (result) return result;
  *memory = calloc(1, bytes);
  return *memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *memory) {
  CUresult result = check_context();
  if (!result) free(memory);
  return result;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  CUresult result = check_context();
  if (result) return result;
  pthread_mutex_lock(&driver_lock);
  *free_bytes = DEVICE_MEMORY - current_context->allocated;
  pthread_mutex_unlock(&driver_lock);
  *total_bytes = DEVICE_MEMORY;
  return CUDA_SUCCESS;
}

static struct task copy(uint32_t direction, size_t bytes) {
  struct work work = {.kind = direction == COPY_PTOP ? KIND_MEMCPY2 : KIND_MEMCPY,
                      .detail = direction,
                      .bytes = bytes};
  return (struct task){.work = work, .duration = LATENCY + bytes / bytes_per_ns[direction]};
}

static struct task fill(unsigned char value, size_t bytes) {
  struct work work = {.kind = KIND_MEMSET, .detail = value, .bytes = bytes};
  return (struct task){.work = work, .duration = LATENCY + bytes / MEMSET_BYTES_PER_NS};
}

static CUresult start(struct task task, CUstream stream) {
  CUresult result = check_context();
  if (result) return result;
  task.work.correlation = next_correlation();
  submit(stream, &task);
  return CUDA_SUCCESS;
}

// A copy that involves the host blocks, but leaves no synchronization record.
static CUresult finish(struct task task) {
  CUresult result = start(task, NULL);
  if (!result) sleep_until(reserve(resolve_stream(NULL), 0));
  return result;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
  return finish(copy(COPY_HTOD, bytes));
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) {
  return finish(copy(COPY_DTOH, bytes));
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return start(copy(COPY_DTOD, bytes), NULL);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return start(copy(COPY_HTOD, bytes), stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return start(copy(COPY_DTOH, bytes), stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return start(copy(COPY_DTOD, bytes), stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  if (!to_context || !from_context) return CUDA_ERROR_INVALID_CONTEXT;
  struct task task = copy(to_context == from_context ? COPY_DTOD : COPY_PTOP, bytes);
  task.work.peer_device = to_context->device;
  return start(task, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  return start(fill(value, count), NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return start(fill(value, count), stream);
}
