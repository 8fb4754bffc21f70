// The library's one thread. Once a second it flushes CUPTI, runs the guards and keeps the link.
// Every call that could hang is made here, so that the workload's threads never do.
#include "inject.h"

#include <pthread.h>
#include <signal.h>

enum { LEAD_MS = 80, EXIT_WAIT_MS = 1500, CAPTURE_WAIT_SECONDS = 30 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static bool woken, exiting, finished;

static bool wait_until(uint64_t deadline) {
  struct timespec at = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
  return pthread_cond_timedwait(&changed, &lock, &at) == 0;
}

static void announce(bool *flag) {
  pthread_mutex_lock(&lock);
  *flag = true;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

// Wakes just before the wall clock's next second, on which the sidecar publishes. Returns false
// when the process is exiting.
static bool sleep_a_second(void) {
  uint64_t into_second = (clock_ns(CLOCK_REALTIME) + LEAD_MS * (SECOND / 1000)) % SECOND;
  uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + SECOND - into_second;
  pthread_mutex_lock(&lock);
  while (!woken && !exiting && wait_until(deadline)) continue;
  woken = false;
  bool running = !exiting;
  pthread_mutex_unlock(&lock);
  return running;
}

// A call from another thread can void a graph capture. Flushing is not known to, but waits anyway,
// though not for ever: a capture's end may go unseen.
static bool held_by_capture(uint64_t now) {
  static uint64_t free_at;
  if (!subscriber_capturing() || !free_at) free_at = now;
  return subscriber_capturing() && now - free_at < CAPTURE_WAIT_SECONDS * SECOND;
}

static void *keep(void *unused) {
  (void)unused;
  pthread_setname_np(pthread_self(), "warpsight");
  while (sleep_a_second()) {
    link_maintain();
    if (held_by_capture(clock_ns(CLOCK_MONOTONIC))) continue;
    activity_flush(false);
    guards_check(clock_ns(CLOCK_MONOTONIC));
    records_trim();
  }
  link_maintain();
  activity_flush(true);
  segment->status.flags |= FLAG_FINISHED;
  announce(&finished);
  return NULL;
}

__attribute__((constructor)) static void use_monotonic_clock(void) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&changed, &attributes);
  pthread_condattr_destroy(&attributes);
}

bool keeper_start(void) {
  // The thread inherits this mask, so the workload's signals go to the workload's threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, keep, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(thread);
  return started;
}

void keeper_wake(void) {
  announce(&woken);
}

// Asks for the last flush and waits a short, fixed time for it. CUPTI is never finalized: that
// races with the workload's other threads.
void keeper_finish(void) {
  uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + EXIT_WAIT_MS * (SECOND / 1000);
  announce(&exiting);
  pthread_mutex_lock(&lock);
  while (!finished && wait_until(deadline)) continue;
  pthread_mutex_unlock(&lock);
}
