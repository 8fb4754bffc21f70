// Notices the ways in which collection goes wrong over a long run. Runs on the keeper's thread.
#include "inject.h"

enum {
  MAX_UNTIMED_IN_A_ROW = 20000,
  MAX_SYNCS_PER_SECOND = 250000,
  FLOOD_SECONDS = 2,
  QUIET_SECONDS = 2,
  SILENT_SECONDS = 5,
};

// A loop that polls the GPU makes records faster than they are worth.
static void check_sync_rate(uint64_t now) {
  static uint64_t since, before;
  if (segment->status.flags & FLAG_SYNC_OFF || now - since < FLOOD_SECONDS * SECOND) return;
  uint64_t syncs = records_syncs();
  if (since && (syncs - before) * 1000 / ((now - since) / 1000000) > MAX_SYNCS_PER_SECOND)
    activity_stop_syncs();
  since = now;
  before = syncs;
}

// An idle GPU and a CUPTI that another profiler has taken over both give no records. To tell them
// apart, ask during a silence to hear of one launch, then see whether records follow.
static void check_silence(uint64_t now) {
  static uint64_t traffic, quiet_since, launched_at;
  bool launched = subscriber_saw_launch();
  if (!quiet_since || traffic != buffers_traffic()) {
    traffic = buffers_traffic();
    quiet_since = now;
    launched_at = 0;
    change_phase(PHASE_SILENT, PHASE_COLLECTING);
  } else if (launched && !launched_at) {
    launched_at = now;
  }
  if (launched_at && now - launched_at >= SILENT_SECONDS * SECOND)
    change_phase(PHASE_COLLECTING, PHASE_SILENT);
  subscriber_watch_launches(!launched_at && now - quiet_since >= QUIET_SECONDS * SECOND);
}

void guards_check(uint64_t now) {
  if (records_untimed_in_a_row() >= MAX_UNTIMED_IN_A_ROW) {
    activity_stop(PHASE_INVALID_TIMES);
  } else if (buffers_exhausted()) {
    activity_stop(PHASE_BUFFERS_KEPT);
  } else {
    check_sync_rate(now);
    check_silence(now);
  }
}
