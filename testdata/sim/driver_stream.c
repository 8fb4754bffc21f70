// Streams, events and waiting. Nothing runs: a stream is only the time at which it falls idle.
#include <stdlib.h>

#include "driver_state.h"

#define NO_STREAM UINT32_MAX

struct CUevent_st {
  _Atomic uint64_t at;  // 0 until it is recorded
};

static CUstream streams;

// The handles 0, 1 and 2 are CUDA's names for a default stream.
static bool is_default(CUstream stream) {
  return (uintptr_t)stream <= 2;
}

CUstream resolve_stream(CUstream stream) {
  return is_default(stream) ? &current_context->default_stream : stream;
}

void submit(CUstream stream, struct task *task) {
  struct work *work = &task->work;
  stream = resolve_stream(stream);
  if (stream->capture) {
    add_node(stream->capture, task);
    return;
  }
  work->device = stream->device;
  work->stream = stream->id;
  work->start = reserve(stream, task->duration);
  work->end = work->start + task->duration;
  report(work);
}

uint64_t capturing_since(void) {
  uint64_t since = 0;
  pthread_mutex_lock(&driver_lock);
  for (CUstream s = streams; s; s = s->next) {
    if (s->capture && (!since || s->capture_began < since)) since = s->capture_began;
  }
  pthread_mutex_unlock(&driver_lock);
  return since;
}

// Waiting on a stream under capture voids the capture. NULL stands for every stream of the context.
static CUresult void_captures(CUstream stream) {
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&driver_lock);
  for (CUstream s = streams; s; s = s->next) {
    if (!s->capture || (stream ? s != stream : s->device != current_context->device)) continue;
    s->capture_invalid = true;
    result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  pthread_mutex_unlock(&driver_lock);
  return result;
}

static uint64_t locked_read(const uint64_t *time) {
  pthread_mutex_lock(&driver_lock);
  uint64_t value = *time;
  pthread_mutex_unlock(&driver_lock);
  return value;
}

enum patience { POLL, BLOCK };

static CUresult await(uint32_t type, uint32_t stream, uint64_t until, enum patience patience) {
  struct work work = {
      .kind = KIND_SYNCHRONIZATION, .detail = type, .stream = stream, .start = now_ns()};
  if (patience == BLOCK) sleep_until(until);
  work.end = later(now_ns(), work.start + 1);
  work.device = current_context->device;
  work.correlation = next_correlation();
  work.result = work.end < until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  report(&work);
  return work.result;
}

static CUresult await_stream(CUstream stream, enum patience patience) {
  CUresult result = check_context();
  if (result) return result;
  stream = resolve_stream(stream);
  result = void_captures(stream);
  return result ? result : await(SYNC_STREAM, stream->id, locked_read(&stream->idle_at), patience);
}

static CUresult await_event(CUevent event, enum patience patience) {
  CUresult result = check_context();
  if (result) return result;
  return event ? await(SYNC_EVENT, NO_STREAM, event->at, patience) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return await_stream(stream, BLOCK);
}

CUresult cuStreamQuery(CUstream stream) {
  return await_stream(stream, POLL);
}

CUresult cuEventSynchronize(CUevent event) {
  return await_event(event, BLOCK);
}

CUresult cuEventQuery(CUevent event) {
  return await_event(event, POLL);
}

CUresult cuCtxSynchronize(void) {
  CUresult result = check_context();
  if (!result) result = void_captures(NULL);
  return result ? result
                : await(SYNC_CONTEXT, NO_STREAM, locked_read(&current_context->idle_at), BLOCK);
}

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
  static uint32_t next_id = 13;
  CUresult result = check_context();
  if (result) return result;
  CUstream stream = allocate(sizeof *stream);
  pthread_mutex_lock(&driver_lock);
  *stream =
      (struct CUstream_st){.id = next_id++, .device = current_context->device, .next = streams};
  *out = streams = stream;
  pthread_mutex_unlock(&driver_lock);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  CUresult result = check_driver();
  if (result) return result;
  pthread_mutex_lock(&driver_lock);
  CUstream *link = &streams;
  while (*link && *link != stream) link = &(*link)->next;
  if (*link) {
    *link = stream->next;
    free(stream);
  } else {
    result = CUDA_ERROR_INVALID_HANDLE;
  }
  pthread_mutex_unlock(&driver_lock);
  return result;
}

// Events inside a capture, which fork a graph across streams, are not simulated.
static CUresult check_event_on(CUstream stream, CUevent event) {
  CUresult result = check_context();
  if (result) return result;
  if (!event) return CUDA_ERROR_INVALID_HANDLE;
  return resolve_stream(stream)->capture ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  CUresult result = check_event_on(stream, event);
  if (result) return result;
  stream = resolve_stream(stream);
  pthread_mutex_lock(&driver_lock);
  stream->idle_at = later(stream->idle_at, event->at);
  pthread_mutex_unlock(&driver_lock);
  return await(SYNC_STREAM_WAIT_EVENT, stream->id, 0, POLL);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  CUresult result = check_event_on(stream, event);
  if (!result) event->at = reserve(resolve_stream(stream), 0);
  return result;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  CUresult result = check_context();
  if (!result) *event = allocate(sizeof **event);
  return result;
}

CUresult cuEventDestroy_v2(CUevent event) {
  CUresult result = check_driver();
  if (!result) free(event);
  return result;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  CUresult result = check_driver();
  if (result) return result;
  if (!start || !end || !start->at || !end->at) return CUDA_ERROR_INVALID_HANDLE;
  if (later(start->at, end->at) > now_ns()) return CUDA_ERROR_NOT_READY;
  *milliseconds = (double)(int64_t)(end->at - start->at) / MILLISECOND;
  return CUDA_SUCCESS;
}
