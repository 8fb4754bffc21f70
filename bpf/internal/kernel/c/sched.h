// Times how long the workload's threads are off the CPU, and why.
#pragma once

#include "maps.h"

// The reason that a wait in each system call is filed under. Go fills it in.
const volatile u8 reason_of_call[SYSTEM_CALLS];

// A bit field moves within its word, too, from one kernel to the next.
INLINE bool waits_for_disk(struct task_struct *task) {
  u64 word = 0;
  bpf_probe_read_kernel(
      &word, __builtin_preserve_field_info(task->in_iowait, FIELD_SIZE),
      (char *)task + __builtin_preserve_field_info(task->in_iowait, FIELD_OFFSET));
  word <<= __builtin_preserve_field_info(task->in_iowait, FIELD_LSHIFT);
  return word >> __builtin_preserve_field_info(task->in_iowait, FIELD_RSHIFT);
}

INLINE enum reason reason_to_leave(struct task_struct *task, bool preempted) {
  if (preempted || task->__state == TASK_RUNNING) return REASON_PREEMPTED;
  if (waits_for_disk(task)) return REASON_IO;
  u64 call = system_call(bpf_task_pt_regs(task));
  return call < SYSTEM_CALLS ? reason_of_call[call] : REASON_OTHER;
}

INLINE void leave_cpu(struct task_struct *task, bool preempted) {
  struct mark *mark = mark_of(task);
  if (!mark) return;
  mark->off_since = bpf_ktime_get_ns();
  mark->off_reason = reason_to_leave(task, preempted);
  mark->runnable_since = mark->off_reason == REASON_PREEMPTED ? mark->off_since : 0;
}

INLINE void add_off_cpu(struct task_struct *task, struct mark *mark, u64 nanoseconds) {
  struct thread_key key = {mark->pid, mark->tid};
  struct off_cpu empty = {}, *off = entry_of(&threads, &key, &empty);
  if (!off) return;
  u64 reason = mark->off_reason % REASONS;
  off->nanoseconds[reason] += nanoseconds;
  off->times[reason]++;
  bpf_probe_read_kernel(off->name, sizeof off->name, task->comm);
}

INLINE void enter_cpu(struct task_struct *task) {
  struct mark *mark = mark_of(task);
  if (!mark) return;
  u64 now = bpf_ktime_get_ns();
  if (mark->runnable_since && mark->runnable_since <= now)
    observe(mark->pid, TOPIC_RUN_QUEUE, now - mark->runnable_since);
  if (mark->off_since && mark->off_since <= now) add_off_cpu(task, mark, now - mark->off_since);
  mark->runnable_since = mark->off_since = 0;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *arguments) {
  leave_cpu((void *)arguments[1], (u8)arguments[0]);
  enter_cpu((void *)arguments[2]);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *arguments) {
  struct mark *mark = mark_of((void *)arguments[0]);
  if (mark && !mark->runnable_since) mark->runnable_since = bpf_ktime_get_ns();
  return 0;
}
