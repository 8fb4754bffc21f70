// Start-up with injection, devices and their primary contexts.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver_state.h"

enum { DEVICES = 8, DEFAULT_STREAM_ID = 7 };

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local CUcontext current_context;

static _Thread_local bool injecting;
static _Atomic CUresult status = CUDA_ERROR_NOT_INITIALIZED;
static int visible[DEVICES], visible_count;  // the physical device behind each ordinal
static struct CUctx_st contexts[DEVICES];

void refuse_during_injection(void) {
  if (injecting) die("a driver call inside InitializeInjection: the driver is not ready");
}

CUresult check_driver(void) {
  refuse_during_injection();
  return status;
}

CUresult check_context(void) {
  CUresult result = check_driver();
  return result || current_context ? result : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult check_device(CUdevice device) {
  CUresult result = check_driver();
  return result || (device >= 0 && device < visible_count) ? result : CUDA_ERROR_INVALID_DEVICE;
}

// Returns the physical device that an index or a UUID names, or -1.
static int find_device(const char *word) {
  static const char prefix[] = "GPU-53494d55-4c41-5445-4400-00000000000";
  if (strncmp(word, prefix, strlen(prefix)) == 0) word += strlen(prefix);
  return word[0] >= '0' && word[0] < '0' + DEVICES && !word[1] ? word[0] - '0' : -1;
}

// As in CUDA, the list ends at its first invalid entry.
static void choose_devices(void) {
  const char *list = getenv("CUDA_VISIBLE_DEVICES");
  char *copy = strdup(list ? list : "0,1,2,3,4,5,6,7"), *rest = copy;
  for (char *word;
       visible_count < DEVICES && (word = strsep(&rest, ",")) && find_device(word) >= 0;) {
    uint32_t ordinal = visible_count++;
    visible[ordinal] = find_device(word);
    contexts[ordinal].device = ordinal;
    contexts[ordinal].default_stream =
        (struct CUstream_st){.id = DEFAULT_STREAM_ID, .device = ordinal};
  }
  free(copy);
}

static void inject(void) {
  const char *path = getenv("CUDA_INJECTION64_PATH");
  if (!path || !*path || strcmp(path, "none") == 0) return;
  injecting = true;
  void *library = dlopen(path, RTLD_NOW);
  int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
  if (initialize) {
    initialize();
  } else {
    fprintf(stderr, "simulator: no injection: %s\n", dlerror());
  }
  injecting = false;
}

static void disable_in_child(void) {
  status = CUDA_ERROR_NOT_INITIALIZED;
}

static void start(void) {
  choose_devices();
  if (visible_count == 0) {
    status = CUDA_ERROR_NO_DEVICE;
    return;
  }
  pthread_atfork(NULL, NULL, disable_in_child);
  inject();
  status = CUDA_SUCCESS;
  announce(CBID_INIT_FINISHED, NULL);
}

CUresult cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  refuse_during_injection();
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  pthread_once(&once, start);
  return status;
}

CUresult cuDriverGetVersion(int *version) {
  refuse_during_injection();
  *version = sim_driver.version();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  static const char *const names[] = {
      [CUDA_SUCCESS] = "CUDA_SUCCESS",
      [CUDA_ERROR_INVALID_VALUE] = "CUDA_ERROR_INVALID_VALUE",
      [CUDA_ERROR_OUT_OF_MEMORY] = "CUDA_ERROR_OUT_OF_MEMORY",
      [CUDA_ERROR_NOT_INITIALIZED] = "CUDA_ERROR_NOT_INITIALIZED",
      [CUDA_ERROR_NO_DEVICE] = "CUDA_ERROR_NO_DEVICE",
      [CUDA_ERROR_INVALID_DEVICE] = "CUDA_ERROR_INVALID_DEVICE",
      [CUDA_ERROR_INVALID_CONTEXT] = "CUDA_ERROR_INVALID_CONTEXT",
      [CUDA_ERROR_INVALID_HANDLE] = "CUDA_ERROR_INVALID_HANDLE",
      [CUDA_ERROR_ILLEGAL_STATE] = "CUDA_ERROR_ILLEGAL_STATE",
      [CUDA_ERROR_NOT_FOUND] = "CUDA_ERROR_NOT_FOUND",
      [CUDA_ERROR_NOT_READY] = "CUDA_ERROR_NOT_READY",
      [CUDA_ERROR_NOT_SUPPORTED] = "CUDA_ERROR_NOT_SUPPORTED",
      [CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED] = "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
      [CUDA_ERROR_STREAM_CAPTURE_INVALIDATED] = "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
  };
  refuse_during_injection();
  *name = (size_t)error < sizeof names / sizeof *names ? names[error] : NULL;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  CUresult result = check_driver();
  if (!result) *count = visible_count;
  return result;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  CUresult result = check_device(ordinal);
  if (!result) *device = ordinal;
  return result;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  CUresult result = check_device(device);
  if (!result) snprintf(name, size, "Simulated GPU");
  return result;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  CUresult result = check_device(device);
  if (result) return result;
  *uuid = (CUuuid){"SIMULATED"};
  uuid->bytes[15] = visible[device];
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  return cuDeviceGetUuid_v2(uuid, device);
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
  enum { MULTIPROCESSOR_COUNT = 16, COMPUTE_CAPABILITY_MAJOR = 75, ATTRIBUTES = 150 };
  static const int values[ATTRIBUTES] = {
      [MULTIPROCESSOR_COUNT] = 132, [COMPUTE_CAPABILITY_MAJOR] = 9};
  CUresult result = check_device(device);
  if (result) return result;
  if (attribute < 1 || attribute >= ATTRIBUTES) return CUDA_ERROR_INVALID_VALUE;
  *value = values[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  CUresult result = check_device(device);
  if (!result) *bytes = DEVICE_MEMORY;
  return result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  CUresult result = check_device(device);
  if (!result) *context = &contexts[device];
  return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return check_device(device);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  CUresult result = check_driver();
  if (!result) current_context = context;
  return result;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  CUresult result = check_driver();
  if (!result) *context = current_context;
  return result;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  CUresult result = check_context();
  if (!result) *device = current_context->device;
  return result;
}

uint64_t reserve(CUstream stream, uint64_t duration) {
  CUcontext context = &contexts[stream->device];
  uint64_t now = now_ns();
  pthread_mutex_lock(&driver_lock);
  uint64_t start = later(now, stream->idle_at);
  stream->idle_at = start + duration;
  context->idle_at = later(context->idle_at, stream->idle_at);
  pthread_mutex_unlock(&driver_lock);
  return start;
}

void sim_drain(void) {
  uint64_t until = 0;
  pthread_mutex_lock(&driver_lock);
  for (int i = 0; i < DEVICES; i++) until = later(until, contexts[i].idle_at);
  pthread_mutex_unlock(&driver_lock);
  sleep_until(until);
}
