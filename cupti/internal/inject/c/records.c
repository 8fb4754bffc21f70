// Turns a buffer of CUPTI's records into events in the ring. This is the hot path.
#include "inject.h"

#include <sys/mman.h>

// Records are gathered a batch at a time, so that CUPTI's iterator runs outside our lock.
enum { BATCH = 256, CONTEXTS = 256, EVENTS_PER_BELL = RING_SLOTS / 8 };
enum { TRIM_SECONDS = 2, FEW_EVENTS = RING_SLOTS / 8 };

static _Atomic uint64_t syncs, untimed_in_a_row;

// The rest is under the segment's lock.
static uint64_t head;
static struct {
  uint32_t context, device;
} devices[CONTEXTS];

uint64_t records_syncs(void) {
  return syncs;
}
uint64_t records_untimed_in_a_row(void) {
  return untimed_in_a_row;
}

// Syncs name no device, and a graph's may be INT_MAX, so remember the one of each context.
static uint16_t device_of(uint32_t context, uint32_t device) {
  size_t slot = context % CONTEXTS;
  if (device < NO_DEVICE) {
    devices[slot].context = context;
    devices[slot].device = device;
    return (uint16_t)device;
  }
  return context && devices[slot].context == context ? (uint16_t)devices[slot].device : NO_DEVICE;
}

static struct event from_kernel(const struct kernel_record *r) {
  uint64_t value = catalog_name_locked(r->name) | (uint64_t)r->graph << 32;
  uint16_t device = device_of(r->context, r->device);
  return (struct event){r->start, r->end, value, r->stream, device, EVENT_KERNEL, 0};
}

static struct event from_graph(const struct graph_record *r) {
  uint64_t value = graphs_shape_locked(r->graph) | (uint64_t)r->graph << 32;
  uint16_t device = device_of(r->context, r->device);
  return (struct event){r->start, r->end, value, r->stream, device, EVENT_GRAPH, 0};
}

static struct event from_memory(const struct memory_record *r, uint8_t kind, uint8_t variant) {
  uint16_t device = device_of(r->context, r->device);
  return (struct event){r->start, r->end, r->bytes, r->stream, device, kind, variant};
}

static struct event from_sync(const struct sync_record *r) {
  uint16_t device = device_of(r->context, NO_DEVICE);
  return (struct event){r->start, r->end, 0, r->stream, device, EVENT_SYNC, (uint8_t)r->type};
}

// A kind that someone else enabled gives an event of kind 0.
static struct event convert(const void *record) {
  const struct memory_record *memory = record;
  switch (*(const uint32_t *)record) {
    case KIND_CONCURRENT_KERNEL:
      return from_kernel(record);
    case KIND_GRAPH_TRACE:
      return from_graph(record);
    case KIND_MEMCPY:
    case KIND_PEER_COPY:
      return from_memory(memory, EVENT_MEMCPY, memory->copy_kind);
    case KIND_MEMSET:
      return from_memory(memory, EVENT_MEMSET, (uint8_t)memory->memset_kind);
    case KIND_SYNC:
      return from_sync(record);
    default:
      return (struct event){0};
  }
}

// The tail is the sidecar's word, so a wild value must cost no more than records.
static uint64_t room_in_ring(void) {
  uint64_t unread = head - atomic_load_explicit(&segment->tail, memory_order_acquire);
  return unread < RING_SLOTS ? RING_SLOTS - unread : 0;
}

// Never waits for the sidecar: what does not fit is counted and dropped.
static void push(struct event clock, const void *const *records, size_t count) {
  segment_lock();
  uint64_t first = head, end = head + room_in_ring(), lost = 0, new_syncs = 0,
           untimed = untimed_in_a_row;
  if (head < end) segment->ring[head++ % RING_SLOTS] = clock;
  for (size_t i = 0; i < count; i++) {
    struct event event = convert(records[i]);
    if (!event.kind) continue;
    if (event.kind == EVENT_SYNC) new_syncs++;
    if (event.kind <= EVENT_GRAPH) untimed = event.start && event.end ? 0 : untimed + 1;
    if (head < end) {
      segment->ring[head++ % RING_SLOTS] = event;
    } else {
      lost++;
    }
  }
  atomic_store_explicit(&segment->head, head, memory_order_release);
  atomic_store_explicit(&untimed_in_a_row, untimed, memory_order_relaxed);
  if (new_syncs) syncs += new_syncs;
  if (lost) segment->status.ring_full += lost;
  bool filling = first / EVENTS_PER_BELL != head / EVENTS_PER_BELL;
  segment_unlock();
  if (filling) link_ring_bell();
}

// Frees the slots from first to end, which may wrap. Only whole pages of the largest size go.
static void free_slots(uint64_t first, uint64_t end) {
  const uint64_t page = 65536 / sizeof(struct event);
  first += -first % page;
  end -= end % page;
  while (first < end) {
    uint64_t slot = first % RING_SLOTS, count = end - first;
    if (count > RING_SLOTS - slot) count = RING_SLOTS - slot;
    madvise(&segment->ring[slot], count * sizeof(struct event), MADV_REMOVE);
    first += count;
  }
}

// A ring that has gone round holds all its pages, however few are in use. They are given back only
// while events are few, since each then costs a page fault.
void records_trim(void) {
  static uint64_t calls, last_head, trimmed_at;
  if (++calls % TRIM_SECONDS) return;
  segment_lock();
  if (head - last_head < FEW_EVENTS && head - trimmed_at >= FEW_EVENTS) {
    free_slots(head, head + room_in_ring());
    trimmed_at = head;
  }
  last_head = head;
  segment_unlock();
}

// CUPTI's clock is paired with the system's for every buffer, never once at the start: it can
// step, and it has been seen to change domain after start-up.
static struct event read_clocks(void) {
  struct event clock = {.kind = EVENT_CLOCK, .device = NO_DEVICE, .variant = activity_forcing()};
  for (int tries = 0; tries < 3; tries++) {  // being preempted in between would look like a step
    clock.value = clock_ns(CLOCK_MONOTONIC);
    clock.end = clock_ns(CLOCK_REALTIME);
    if (!cupti.timestamp || cupti.timestamp(&clock.start)) clock.start = clock.end;
    if (clock_ns(CLOCK_MONOTONIC) - clock.value < SECOND / 1000) break;
  }
  return clock;
}

void records_forward(uint8_t *buffer, size_t valid) {
  struct event clock = read_clocks();
  const void *batch[BATCH], *record = NULL;
  size_t count = 0;
  // Record sizes change between releases, so only CUPTI's own iterator may step.
  while (!cupti.next_record(buffer, valid, &record)) {
    batch[count++] = record;
    if (count < BATCH) continue;
    push(clock, batch, count);
    count = 0;
  }
  if (count) push(clock, batch, count);
}
