// Times each way of recording against the least that relaxed atomics need for the same job. It
// prints "NAME PROBE_NS BARE_NS": the best of several alternating rounds, for one call.
#include <stdio.h>

#include <warpsight/probe.h>

enum { ROUNDS = 15, CALLS = 1 << 19 };

static warpsight_probe_entry *gauge, *counter, *histogram, *frame;
static warpsight_instrument_data bare;

static void probe_gauge(uint64_t v) {
  warpsight_set(gauge, (double)v);
}
static void probe_counter(uint64_t v) {
  warpsight_add(counter, v);
}
static void probe_histogram(uint64_t v) {
  warpsight_record(histogram, v);
}
static void probe_frame(uint64_t v) {
  warpsight_profile_add(frame, v);
}

static void bare_gauge(uint64_t v) {
  double value = (double)v;
  memcpy(&v, &value, sizeof v);
  __atomic_store_n(&bare.value, v, __ATOMIC_RELAXED);
}

static void bare_counter(uint64_t v) {
  __atomic_fetch_add(&bare.value, v, __ATOMIC_RELAXED);
}

// With no extremes, and no count apart from the bins.
static void bare_histogram(uint64_t v) {
  __atomic_fetch_add(&bare.sum, v, __ATOMIC_RELAXED);
  __atomic_fetch_add(&bare.bins[warpsight_probe_bin_index(v)], 1, __ATOMIC_RELAXED);
}

static void bare_frame(uint64_t v) {
  __atomic_fetch_add(&bare.value, v, __ATOMIC_RELAXED);
  __atomic_fetch_add(&bare.count, 1, __ATOMIC_RELAXED);
}

// Inlined with its argument, so that no indirect call hides the difference.
static inline __attribute__((always_inline)) double faster(double best, void (*record)(uint64_t)) {
  uint64_t start = warpsight_now_ns();
  for (uint64_t i = 0; i < CALLS; i++) record(i * 2654435761u & 0xfffff);
  double ns = (double)(warpsight_now_ns() - start) / CALLS;
  return ns < best ? ns : best;
}

static inline __attribute__((always_inline)) void compare(const char *name, void (*ours)(uint64_t),
                                                          void (*least)(uint64_t)) {
  double ours_ns = 1e9, least_ns = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    ours_ns = faster(ours_ns, ours);
    least_ns = faster(least_ns, least);
  }
  printf("%s %f %f\n", name, ours_ns, least_ns);
}

int main(void) {
  gauge = warpsight_probe_register("gauge", WARPSIGHT_GAUGE, NULL, NULL, 0);
  counter = warpsight_probe_register("counter", WARPSIGHT_COUNTER, NULL, NULL, 0);
  histogram = warpsight_probe_register("histogram", WARPSIGHT_HISTOGRAM, NULL, NULL, 0);
  frame = warpsight_profile_frame_get(
      warpsight_probe_register("profile", WARPSIGHT_PROFILE, NULL, NULL, 0), "frame");
  if (!gauge || !counter || !histogram || !frame) {
    fputs("the probes are inert; run this under warpsight\n", stderr);
    return 1;
  }
  compare("gauge", probe_gauge, bare_gauge);
  compare("counter", probe_counter, bare_counter);
  compare("histogram", probe_histogram, bare_histogram);
  compare("frame", probe_frame, bare_frame);
  return 0;
}
