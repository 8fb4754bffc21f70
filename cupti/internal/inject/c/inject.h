// What the files of the injected library offer each other. None of it is exported.
//
// This code runs inside someone else's process, so it keeps four rules: no lock of ours is held
// across a call into CUPTI or the driver; a callback never waits for I/O; a forked child does
// nothing at all; and every failure ends in a phase that the sidecar can explain.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <time.h>

#include "nvidia.h"
#include "segment.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const uint64_t SECOND = 1000000000;

static inline uint64_t clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

// inject.c: start and end.
struct settings {
  char channel[64], token[64];
  unsigned uid, node_level, pool, buffer_kib, walk_graphs;
};
extern struct settings settings;
bool in_forked_child(void);

// nvidia.c: finding the libraries.
extern struct cupti_api cupti;
extern struct driver_api driver;
extern uint32_t cupti_version;
const char *nvidia_load(void);

// link.c: the segment, and handing it to the sidecar.
extern struct segment *segment;
bool link_create(void);
void link_maintain(void);
void link_ring_bell(void);
void link_abandon(void);

// catalog.c. The lock also covers the ring's head and the table of graphs.
void segment_lock(void);
void segment_unlock(void);
uint32_t catalog_add(enum entry_kind kind, const void *bytes, size_t length);
uint32_t catalog_name_locked(const char *name);

// identity.c: which rank and which devices this process is.
void identity_publish_tags(void);
bool identity_publish_devices(void);

// activity.c: switching kinds on and off, and flushing.
void activity_start(void);
void activity_stop(enum phase why);
void activity_stop_syncs(void);
void activity_yield(bool yield);
void activity_flush(bool forced);
bool activity_forcing(void);

// buffers.c: what CUPTI writes into.
buffer_request_fn buffers_lend;
buffer_return_fn buffers_take_back;
uint64_t buffers_traffic(void);
bool buffers_exhausted(void);
bool buffers_any_lent(void);

// records.c: from CUPTI's records to events.
void records_forward(uint8_t *buffer, size_t valid);
void records_trim(void);
uint64_t records_syncs(void);
uint64_t records_untimed_in_a_row(void);

// graphs.c: what each graph holds.
void graphs_describe(const struct graph_data *data);
uint32_t graphs_shape_locked(uint32_t id);

// subscriber.c: CUPTI's callbacks other than the buffers'.
int subscriber_start(void);
bool subscriber_capturing(void);
void subscriber_watch_launches(bool on);
bool subscriber_saw_launch(void);

// guards.c: noticing that collection has gone wrong.
void guards_check(uint64_t now);

// keeper.c: our one thread.
bool keeper_start(void);
void keeper_wake(void);
void keeper_finish(void);

static inline bool collecting(void) {
  uint64_t phase = segment->status.phase;
  return phase == PHASE_COLLECTING || phase == PHASE_SILENT;
}

// Moves between two phases, unless another thread has reported a failure meanwhile.
static inline bool change_phase(uint64_t from, enum phase to) {
  return atomic_compare_exchange_strong(&segment->status.phase, &from, to);
}

static inline void fail(enum phase why, int result) {
  segment->status.result = (uint64_t)result;
  segment->status.phase = why;
}
