// Modules, their kernels, and launching one.
#include <stdlib.h>
#include <string.h>

#include "driver_state.h"

enum { BUCKETS = 4096, NAME_GRAIN = 1024, DEFAULT_DURATION = MICROSECOND };

// Both kinds of handle begin with a tag, so that one cannot pass for the other.
enum tag { UNLOADED, FUNCTION_TAG, KERNEL_TAG };

struct CUkern_st {
  enum tag tag;
  CUfunction function;
};

struct CUfunc_st {
  enum tag tag;
  struct CUkern_st kernel;
  CUfunction next;
  size_t room;
  char name[];
};

struct CUmod_st {
  char *ptx;  // NULL for any other image, which then has every kernel that is asked for
  CUfunction buckets[BUCKETS];
};

// The next function to be loaded takes the place of an unloaded one, name and all.
static CUfunction unloaded;

static CUfunction new_function(const char *name) {
  size_t size = strlen(name) + 1;
  CUfunction *link = &unloaded;
  while (*link && (*link)->room < size) link = &(*link)->next;
  CUfunction function = *link;
  if (function) {
    *link = function->next;
  } else {
    size_t room = (size / NAME_GRAIN + 1) * NAME_GRAIN;
    function = allocate(sizeof *function + room);
    function->room = room;
  }
  function->tag = FUNCTION_TAG;
  function->kernel = (struct CUkern_st){KERNEL_TAG, function};
  memcpy(function->name, name, size);
  return function;
}

static CUfunction intern(CUmodule module, const char *name) {
  uint32_t hash = 0;
  for (const char *c = name; *c; c++) hash = hash * 31 + *c;
  CUfunction *link = &module->buckets[hash % BUCKETS];
  while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
  if (!*link) {
    *link = new_function(name);
    (*link)->next = NULL;
  }
  return *link;
}

static bool declares(const char *ptx, const char *name) {
  while ((ptx = strstr(ptx, ".entry"))) {
    ptx += strlen(".entry");
    ptx += strspn(ptx, " \t\r\n");
    size_t length = strcspn(ptx, " \t\r\n(");
    if (length == strlen(name) && memcmp(ptx, name, length) == 0) return true;
  }
  return false;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  CUresult result = check_context();
  if (result) return result;
  if (!image) return CUDA_ERROR_INVALID_VALUE;
  *module = allocate(sizeof **module);
  if (strstr(image, ".entry")) (*module)->ptx = strdup(image);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  CUresult result = check_context();
  if (result) return result;
  if (!module || !name) return CUDA_ERROR_INVALID_VALUE;
  if (module->ptx && !declares(module->ptx, name)) return CUDA_ERROR_NOT_FOUND;
  pthread_mutex_lock(&driver_lock);
  *function = intern(module, name);
  pthread_mutex_unlock(&driver_lock);
  return CUDA_SUCCESS;
}

static void unload_chain(CUfunction function) {
  for (CUfunction next; function; function = next) {
    next = function->next;
    function->tag = function->kernel.tag = UNLOADED;
    memset(function->name, '?', strlen(function->name));
    function->next = unloaded;
    unloaded = function;
  }
}

CUresult cuModuleUnload(CUmodule module) {
  CUresult result = check_context();
  if (result) return result;
  if (!module) return CUDA_ERROR_INVALID_HANDLE;
  sim_drain();
  if (observer) observer->release_names();
  pthread_mutex_lock(&driver_lock);
  for (int i = 0; i < BUCKETS; i++) unload_chain(module->buckets[i]);
  pthread_mutex_unlock(&driver_lock);
  free(module->ptx);
  free(module);
  return CUDA_SUCCESS;
}

CUkernel kernel_of(CUfunction function) {
  return &function->kernel;
}

static CUresult check_naming(const enum tag *handle, enum tag expected) {
  CUresult result = check_driver();
  if (result) return result;
  if (faults[NO_OPTIONAL].on) return CUDA_ERROR_NOT_SUPPORTED;
  return handle && *handle == expected ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
  CUresult result = check_naming((const enum tag *)function, FUNCTION_TAG);
  if (!result) *name = function->name;
  return result;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel) {
  CUresult result = check_naming((const enum tag *)kernel, KERNEL_TAG);
  if (!result) *name = kernel->function->name;
  return result;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **params, void **extra) {
  CUresult result = check_context();
  if (result) return result;
  if (!function || function->tag != FUNCTION_TAG) return CUDA_ERROR_INVALID_HANDLE;
  struct {
    CUfunction function;
    unsigned shape[7];
    CUstream stream;
    void **params, **extra;
  } arguments = {function,
                 {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes},
                 stream,
                 params,
                 extra};
  struct api_call call;
  enter_api(&call, CBID_LAUNCH_KERNEL, __func__, &arguments, function->name);

  struct task task = {.function = function, .duration = DEFAULT_DURATION};
  if (params) memcpy(&task.duration, params[0], sizeof task.duration);
  task.work = (struct work){
      .kind = KIND_CONCURRENT_KERNEL,
      .name = function->name,
      .grid = {grid_x, grid_y, grid_z},
      .block = {block_x, block_y, block_z},
      .correlation = call.data.correlation,
  };
  submit(stream, &task);
  return exit_api(&call, CUDA_SUCCESS);
}
