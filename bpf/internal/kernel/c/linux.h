// The little of the kernel's interface that the programs use, so that they build without its
// headers. The loader moves each field access to where the running kernel has that field.
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool bool;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

// A map's definition is read from the types of its fields.
#define MAP_NUMBER(name, value) int (*name)[value]
#define MAP_TYPE(name, type) typeof(type) *name

// include/uapi/linux/bpf.h
enum { BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_RINGBUF = 27, BPF_MAP_TYPE_TASK_STORAGE = 29 };
enum { BPF_NOEXIST = 1, BPF_F_NO_PREALLOC = 1, BPF_LOCAL_STORAGE_GET_F_CREATE = 1 };
enum { FIELD_OFFSET = 0, FIELD_SIZE = 1, FIELD_LSHIFT = 4, FIELD_RSHIFT = 5 };

// include/linux/sched.h
enum { TASK_RUNNING = 0, PF_EXITING = 4, TASK_COMM_LEN = 16 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
  int nr;
};

struct pid {
  u32 level;
  struct upid numbers[1];
};

struct mm_struct {
  unsigned long exec_vm;
};

typedef struct {
  int counter;
} atomic_t;

struct signal_struct {
  atomic_t live;
};

struct task_struct {
  u32 __state;
  u32 flags;
  u32 in_iowait : 1;
  struct mm_struct *mm;
  struct task_struct *real_parent;
  struct task_struct *group_leader;
  struct pid *thread_pid;
  struct signal_struct *signal;
  char comm[TASK_COMM_LEN];
};

struct bpf_iter_meta {
  struct seq_file *seq;
};

struct bpf_iter__task {
  struct bpf_iter_meta *meta;
  struct task_struct *task;
};

#if defined(__TARGET_ARCH_x86)
struct pt_regs {
  unsigned long dx, r8, orig_ax;
};
#elif defined(__TARGET_ARCH_arm64)
struct pt_regs {
  int syscallno;
};
#endif

#pragma clang attribute pop

#if defined(__TARGET_ARCH_x86)
INLINE u64 third_argument(struct pt_regs *regs) {
  return regs->dx;
}
INLINE u64 fifth_argument(struct pt_regs *regs) {
  return regs->r8;
}
INLINE u64 system_call(struct pt_regs *regs) {
  return regs->orig_ax;
}
#elif defined(__TARGET_ARCH_arm64)
// The registers start with x0 to x30.
INLINE u64 third_argument(struct pt_regs *regs) {
  return ((u64 *)regs)[2];
}
INLINE u64 fifth_argument(struct pt_regs *regs) {
  return ((u64 *)regs)[4];
}
INLINE u64 system_call(struct pt_regs *regs) {
  return regs->syscallno;
}
#endif

// Helpers are called by number. The newest of these came with Linux 5.15.
static void *(*const bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static long (*const bpf_map_update_elem)(void *map, const void *key, const void *value,
                                         u64 flags) = (void *)2;
static u64 (*const bpf_ktime_get_ns)(void) = (void *)5;
static long (*const bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const bpf_seq_write)(struct seq_file *seq, const void *data, u32 size) = (void *)127;
static long (*const bpf_ringbuf_output)(void *ring, void *data, u64 size, u64 flags) = (void *)130;
static void *(*const bpf_task_storage_get)(void *map, struct task_struct *task, void *value,
                                           u64 flags) = (void *)156;
static long (*const bpf_task_storage_delete)(void *map, struct task_struct *task) = (void *)157;
static struct task_struct *(*const bpf_get_current_task_btf)(void) = (void *)158;
static u64 (*const bpf_get_attach_cookie)(void *context) = (void *)174;
static struct pt_regs *(*const bpf_task_pt_regs)(struct task_struct *task) = (void *)175;
