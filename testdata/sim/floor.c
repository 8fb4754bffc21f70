// The baseline for a collector's cost: an injected library that copies every record into a ring
// that nobody reads. It cares nothing for names, readers, exits or errors.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cupti.h"

enum { BUFFER = 128 << 10, RING = 4 << 20, SLOT = 160, POOL = 64 };

// Exported so that the compiler cannot discard the copies.
__attribute__((visibility("default"))) uint8_t floor_ring[RING];

static typeof(cuptiActivityGetNextRecord) *next_record;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *pool[POOL];
static size_t pooled, head;

static void request(uint8_t **buffer, size_t *size, size_t *max_records) {
  pthread_mutex_lock(&lock);
  *buffer = pooled ? pool[--pooled] : malloc(BUFFER + SLOT);
  pthread_mutex_unlock(&lock);
  *size = BUFFER;
  *max_records = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                     size_t valid) {
  for (void *record = NULL; next_record(buffer, valid, &record) == CUPTI_SUCCESS; head += SLOT) {
    if (head + SLOT > RING) head = 0;
    memcpy(floor_ring + head, record, SLOT);
  }
  pthread_mutex_lock(&lock);
  if (pooled < POOL) {
    pool[pooled++] = buffer;
  } else {
    free(buffer);
  }
  pthread_mutex_unlock(&lock);
}

__attribute__((visibility("default"))) int InitializeInjection(void) {
  static const uint32_t kinds[] = {KIND_CONCURRENT_KERNEL, KIND_MEMCPY, KIND_MEMSET,
                                   KIND_SYNCHRONIZATION};
  void *cupti = dlopen("libcupti.so.12", RTLD_NOW);
  if (!cupti) abort();
  typeof(cuptiActivityRegisterCallbacks) *register_callbacks =
      dlsym(cupti, "cuptiActivityRegisterCallbacks");
  typeof(cuptiActivityEnable) *enable = dlsym(cupti, "cuptiActivityEnable");
  next_record = dlsym(cupti, "cuptiActivityGetNextRecord");
  register_callbacks(request, complete);
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) enable(kinds[i]);
  return 1;
}
