// Tells the sidecar what only this process knows: its rank, and which GPUs its ordinals mean.
#include "inject.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 64 };

// The first variable that is not empty gives the tag.
static const struct {
  const char *tag, *variables[4];
} rank_tags[] = {
    {"process.rank", {"RANK", "NCCL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"}},
    {"process.local_rank",
     {"LOCAL_RANK", "NCCL_LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK"}},
    {"process.world_size", {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS"}},
    {"process.local_world_size",
     {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_NTASKS_PER_NODE"}},
    {"distributed.master_addr", {"MASTER_ADDR"}},
    {"distributed.master_port", {"MASTER_PORT"}},
    {"slurm.job_id", {"SLURM_JOB_ID", "SLURM_JOBID"}},
    {"slurm.step_id", {"SLURM_STEP_ID", "SLURM_STEPID"}},
    {"slurm.node_id", {"SLURM_NODEID"}},
    {"slurm.node_count", {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"}},
};

static const char *first_set(const char *const *variables, size_t count) {
  for (size_t i = 0; i < count && variables[i]; i++) {
    const char *value = getenv(variables[i]);
    if (value && *value) return value;
  }
  return NULL;
}

void identity_publish_tags(void) {
  for (size_t i = 0; i < COUNT(rank_tags); i++) {
    const char *value = first_set(rank_tags[i].variables, COUNT(rank_tags[i].variables));
    if (!value) continue;
    char pair[300];
    snprintf(pair, sizeof pair, "%s=%s", rank_tags[i].tag, value);
    catalog_add(ENTRY_TAG, pair, strlen(pair));
  }
}

// Returns false if the driver is not ready, and it is worth asking again.
bool identity_publish_devices(void) {
  uint8_t uuids[MAX_DEVICES][16] = {0};
  int count = 0;
  if (driver.device_count && driver.device && driver.device_uuid && driver.device_count(&count))
    return false;
  int ordinal = 0;
  for (int device; ordinal < count && ordinal < MAX_DEVICES; ordinal++)
    if (driver.device(&device, ordinal) || driver.device_uuid(uuids[ordinal], device)) break;
  catalog_add(ENTRY_DEVICES, uuids, (size_t)ordinal * sizeof uuids[0]);
  return true;
}
