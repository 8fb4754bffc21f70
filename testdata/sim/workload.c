#include "workload.h"

#include <stdio.h>
#include <stdlib.h>

// Older leak checkers misread where a dlopened library keeps its thread-local data, and crash.
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
  return "intercept_tls_get_addr=0";
}

void must(CUresult result, const char *doing) {
  if (result == CUDA_SUCCESS) return;
  const char *name;
  cuGetErrorName(result, &name);
  fprintf(stderr, "simulated workload: %s: %s\n", doing, name);
  exit(1);
}

CUcontext use_device(int ordinal) {
  CUdevice device;
  CUcontext context;
  must(cuInit(0), "starting CUDA");
  must(cuDeviceGet(&device, ordinal), "finding the device");
  must(cuDevicePrimaryCtxRetain(&context, device), "retaining a context");
  must(cuCtxSetCurrent(context), "setting the context");
  return context;
}

CUmodule load_module(void) {
  CUmodule module;
  must(cuModuleLoadData(&module, "any kernel"), "loading a module");
  return module;
}

CUfunction find_kernel(CUmodule module, const char *name) {
  CUfunction function;
  must(cuModuleGetFunction(&function, module, name), "finding a kernel");
  return function;
}

void launch(CUfunction function, uint64_t duration, CUstream stream) {
  void *params[] = {&duration};
  must(cuLaunchKernel(function, 132, 1, 1, 128, 1, 1, 0, stream, params, NULL),
       "launching a kernel");
}

CUgraphExec finish_capture(CUstream stream) {
  CUgraph graph;
  CUgraphExec exec;
  must(cuStreamEndCapture(stream, &graph), "ending a capture");
  must(cuGraphInstantiateWithFlags(&exec, graph, 0), "instantiating a graph");
  must(cuGraphDestroy(graph), "destroying a graph");
  return exec;
}
