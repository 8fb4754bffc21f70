// Times calls into libcuda.
#pragma once

#include "maps.h"

// A probe stays in place after its window, where it costs nothing until it is hit. The first late
// call asks the collector to take it out.
INLINE bool in_window(u32 pid, u64 now) {
  struct window *window = bpf_map_lookup_elem(&windows, &pid);
  if (!window) return 0;
  if (now < window->until) return 1;
  if (!window->reported) {
    window->reported = 1;
    report(pid, EVENT_WINDOW_OVER);
  }
  return 0;
}

INLINE u64 size_of_copy(struct pt_regs *regs, u64 cookie) {
  u64 third = third_argument(regs), fifth = fifth_argument(regs);
  asm volatile("" : "+r"(third), "+r"(fifth));  // the verifier refuses one load at a chosen offset
  u64 size = cookie & COOKIE_SIZE_THIRD ? third : cookie & COOKIE_SIZE_FIFTH ? fifth : 0;
  return cookie & COOKIE_SIZE_32_BITS ? (u32)size : size;
}

SEC("uprobe")
int on_call(struct pt_regs *regs) {
  struct mark *mark = mark_of(bpf_get_current_task_btf());
  if (!mark) return 0;
  u64 cookie = bpf_get_attach_cookie(regs), api = cookie % APIS, now = bpf_ktime_get_ns();
  if (mark->call_since[api]) {
    // The previous call outlasted its return probe.
    mark->call_since[api] = 0;
    lose(LOSS_CALL);
  }
  if (cookie & COOKIE_SAMPLED && !in_window(mark->pid, now)) return 0;
  if (!(cookie & COOKIE_UNTIMED)) mark->call_since[api] = now;

  u64 size = size_of_copy(regs, cookie);
  if (!size && !(cookie & COOKIE_UNTIMED)) return 0;
  struct timing *timing = timing_of(mark->pid, api);
  if (!timing) return 0;
  __sync_fetch_and_add(&timing->bytes, size);
  if (cookie & COOKIE_UNTIMED) __sync_fetch_and_add(&timing->untimed, 1);
  return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *regs) {
  u64 now = bpf_ktime_get_ns(), api = bpf_get_attach_cookie(regs) % APIS;
  struct mark *mark = mark_of(bpf_get_current_task_btf());
  if (!mark || !mark->call_since[api]) return 0;
  observe(mark->pid, api, now - mark->call_since[api]);
  mark->call_since[api] = 0;
  return 0;
}
