// What the programs share with each other and with Go. Every pid is as the collector's own PID
// namespace sees it.
#pragma once

#include "linux.h"

enum { APIS = 64, BINS = 252, SYSTEM_CALLS = 512 };

enum reason { REASON_OTHER, REASON_PREEMPTED, REASON_LOCK, REASON_IO, REASONS };
enum loss { LOSS_EVENT, LOSS_THREAD, LOSS_TABLE, LOSS_CALL, LOSSES };
enum event_kind { EVENT_CODE, EVENT_EXIT, EVENT_WINDOW_OVER };

// A probe's cookie is the number of its API, with these flags.
enum cookie {
  COOKIE_SAMPLED = 1 << 8,
  COOKIE_UNTIMED = 1 << 9,
  COOKIE_SIZE_THIRD = 1 << 10,
  COOKIE_SIZE_FIFTH = 1 << 11,
  COOKIE_SIZE_32_BITS = 1 << 12,
};

// A mark says that a thread belongs to the workload.
struct mark {
  u32 pid, tid;
  u64 code_pages;
  u64 off_since, runnable_since;
  enum reason off_reason;
  u64 call_since[APIS];
};

struct event {
  u32 pid;
  enum event_kind kind;
};

// The topic is the number of an API, or TOPIC_RUN_QUEUE.
enum topic { TOPIC_RUN_QUEUE = APIS };
struct timing_key {
  u32 pid, topic;
};

struct timing {
  u64 sum, not_min, max;
  u64 bytes, untimed;
  u64 bins[BINS];
};

// Sampled calls count while the clock is below until.
struct window {
  u64 until, reported;
};

struct thread_key {
  u32 pid, tid;
};

struct off_cpu {
  u64 nanoseconds[REASONS], times[REASONS];
  u64 exited;
  u8 name[TASK_COMM_LEN];
};

struct {
  MAP_NUMBER(type, BPF_MAP_TYPE_TASK_STORAGE);
  MAP_NUMBER(map_flags, BPF_F_NO_PREALLOC);
  MAP_TYPE(key, int);
  MAP_TYPE(value, struct mark);
} marks SEC(".maps");

struct {
  MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF);
  MAP_NUMBER(max_entries, 1 << 16);
  MAP_TYPE(value, struct event);
} events SEC(".maps");

struct {
  MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
  MAP_NUMBER(max_entries, 2048);
  MAP_TYPE(key, struct timing_key);
  MAP_TYPE(value, struct timing);
} timings SEC(".maps");

struct {
  MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
  MAP_NUMBER(max_entries, 1024);
  MAP_TYPE(key, u32);
  MAP_TYPE(value, struct window);
} windows SEC(".maps");

struct {
  MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
  MAP_NUMBER(max_entries, 8192);
  MAP_TYPE(key, struct thread_key);
  MAP_TYPE(value, struct off_cpu);
} threads SEC(".maps");

u64 losses[LOSSES];

// Too large for a program's stack.
static const struct timing no_timing;

INLINE void lose(enum loss what) {
  __sync_fetch_and_add(&losses[what], 1);
}

INLINE struct mark *mark_of(struct task_struct *task) {
  return bpf_task_storage_get(&marks, task, 0, 0);
}

INLINE void report(u32 pid, enum event_kind kind) {
  struct event event = {pid, kind};
  if (bpf_ringbuf_output(&events, &event, sizeof event, 0)) lose(LOSS_EVENT);
}

INLINE void *entry_of(void *map, const void *key, const void *empty) {
  void *entry = bpf_map_lookup_elem(map, key);
  if (entry) return entry;
  bpf_map_update_elem(map, key, empty, BPF_NOEXIST);
  entry = bpf_map_lookup_elem(map, key);
  if (!entry) lose(LOSS_TABLE);
  return entry;
}

INLINE struct timing *timing_of(u32 pid, u32 topic) {
  struct timing_key key = {pid, topic};
  return entry_of(&timings, &key, &no_timing);
}

// The bins are those of signals.Histogram: 0 to 7, then four to each power of two.
INLINE u64 bin_of(u64 value) {
  u64 shift = 0;
#pragma unroll
  for (u64 step = 32; step; step /= 2)
    if (value >> shift >> step >= 4) shift += step;
  return 4 * shift + (value >> shift);
}

INLINE void observe(u32 pid, u32 topic, u64 nanoseconds) {
  struct timing *timing = timing_of(pid, topic);
  u64 bin = bin_of(nanoseconds);
  asm volatile("" : "+r"(bin));  // or the compiler drops the bound that the verifier must see
  if (!timing || bin >= BINS) return;
  if (nanoseconds > timing->max) timing->max = nanoseconds;
  if (~nanoseconds > timing->not_min) timing->not_min = ~nanoseconds;
  __sync_fetch_and_add(&timing->sum, nanoseconds);
  __sync_fetch_and_add(&timing->bins[bin], 1);
}
