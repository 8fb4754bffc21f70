// Keeps a mark on every thread of the workload's process tree.
#pragma once

#include "maps.h"

u32 root_pid;
u32 pid_level;  // how deep the collector's PID namespace is nested
u64 seeded;

INLINE u32 local_pid(struct task_struct *task) {
  char *numbers = (char *)task->thread_pid->numbers;
  u64 stride = __builtin_preserve_type_info(*(struct upid *)0, 1);
  u32 nr = 0;
  bpf_probe_read_kernel(&nr, sizeof nr, numbers + pid_level * stride);
  return nr;
}

INLINE struct mark *add_mark(struct task_struct *task) {
  struct mark *mark = bpf_task_storage_get(&marks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!mark) {
    lose(LOSS_THREAD);
    return 0;
  }
  mark->pid = local_pid(task->group_leader);
  mark->tid = local_pid(task);
  return mark;
}

// seed visits each thread that the collector can see, marks those that descend from the root or
// from a marked thread, and lists the pids of all that are marked.
SEC("iter/task")
int seed(struct bpf_iter__task *context) {
  struct task_struct *task = context->task;
  if (!task || task->flags & PF_EXITING) return 0;
  pid_level = bpf_get_current_task_btf()->thread_pid->level;
  struct mark *mark = mark_of(task);
  if (!mark) {
    if (local_pid(task->group_leader) != root_pid && !mark_of(task->real_parent)) return 0;
    mark = add_mark(task);
    if (!mark) return 0;
    seeded++;
  }
  u32 pid = mark->pid;
  bpf_seq_write(context->meta->seq, &pid, sizeof pid);
  return 0;
}

// The CUDA driver starts threads when it is initialised, before it runs any work. That makes a new
// thread the moment to look for new code, with no probe on the whole host's calls of mmap.
SEC("tp_btf/sched_process_fork")
int on_fork(u64 *arguments) {
  struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
  struct mark *old = mark_of(parent);
  if (!old) return 0;
  struct mark *young = add_mark(child);
  if (!young) return 0;
  young->code_pages = child->mm->exec_vm;
  young->runnable_since = bpf_ktime_get_ns();
  if (young->pid != old->pid) {
    report(young->pid, EVENT_CODE);
  } else if (old->code_pages != young->code_pages) {
    old->code_pages = young->code_pages;
    report(young->pid, EVENT_CODE);
  }
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *arguments) {
  struct mark *mark = mark_of((void *)arguments[0]);
  if (!mark) return 0;
  if (mark->tid != mark->pid) {
    // This thread has replaced the main one, to which the process's probes were tied.
    mark->tid = mark->pid;
    report(mark->pid, EVENT_EXIT);
  }
  mark->code_pages = 0;
  report(mark->pid, EVENT_CODE);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(u64 *arguments) {
  struct task_struct *task = (void *)arguments[0];
  struct mark *mark = mark_of(task);
  if (!mark) return 0;
  struct thread_key key = {mark->pid, mark->tid};
  bpf_task_storage_delete(&marks, task);
  struct off_cpu *off = bpf_map_lookup_elem(&threads, &key);
  if (off) off->exited = 1;
  if (task->signal->live.counter == 0) report(key.pid, EVENT_EXIT);
  return 0;
}
