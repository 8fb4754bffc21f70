// What the files of the simulated NVML share.
#pragma once
#include "base.h"

#pragma GCC visibility push(default)
#include "nvml_api.h"
#pragma GCC visibility pop

#define EXPORT __attribute__((visibility("default")))

enum { GPUS = 8, INSTANCES = 2 };

struct nvmlDevice_st {
  unsigned index;
  unsigned instance;  // counted from 1; 0 is the whole GPU
};

nvmlReturn_t check_device(nvmlDevice_t device);
// check_board is check_device for what only a whole GPU can answer.
nvmlReturn_t check_board(nvmlDevice_t device);
bool has_mig(nvmlDevice_t device);
unsigned driver_branch(void);
uint64_t uptime_ns(void);
// begin_poll counts a poll of GPU 0, and lets the faults strike that are due.
void begin_poll(nvmlDevice_t device);
