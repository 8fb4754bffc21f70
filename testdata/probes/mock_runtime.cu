// Runs the host side of probe_cuda.h against a mock CUDA runtime whose device memory is host
// memory, and in which a graph is always being captured. It is plain C++, and needs no nvcc.
#include <cstdio>
#include <set>
#include <utility>

#include <warpsight/probe_cuda.h>

static int calls, current_device;
static bool out_of_memory;
static cudaError_t last_error;
static cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
static std::set<void *> pinned;

static void check(bool ok, const char *what) {
  if (ok) return;
  fprintf(stderr, "not true: %s\n", what);
  exit(1);
}

static cudaError_t result(cudaError_t error = cudaSuccess) {
  calls++;
  return error ? last_error = error : error;
}

static cudaError_t unsafe_call(cudaError_t error = cudaSuccess) {
  check(capture_mode == cudaStreamCaptureModeRelaxed, "the capture survives");
  return result(error);
}

cudaError_t cudaPeekAtLastError() {
  return result(last_error);
}
cudaError_t cudaGetLastError() {
  return std::exchange(last_error, result());
}
cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return unsafe_call();
}
cudaError_t cudaStreamDestroy(cudaStream_t) {
  return result();
}

cudaError_t cudaGetDevice(int *device) {
  *device = current_device;
  return result();
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode) {
  std::swap(*mode, capture_mode);
  return result();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  check(flags == cudaStreamNonBlocking, "the stream waits for no other");
  *stream = cudaStreamPerThread;
  return result();
}

cudaError_t cudaMalloc(void **block, size_t size) {
  if (out_of_memory) return unsafe_call(cudaErrorMemoryAllocation);
  *block = memset(malloc(size), 0x5a, size);
  return unsafe_call();
}

cudaError_t cudaMemsetAsync(void *block, int byte, size_t size, cudaStream_t) {
  memset(block, byte, size);
  return result();
}

cudaError_t cudaHostRegister(void *memory, size_t, unsigned) {
  check(reinterpret_cast<uintptr_t>(memory) % getauxval(AT_PAGESZ) == 0, "no page is pinned twice");
  return unsafe_call(pinned.insert(memory).second ? cudaSuccess
                                                  : cudaErrorHostMemoryAlreadyRegistered);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind, cudaStream_t) {
  check(pinned.count(to), "the copy goes to pinned memory");
  memcpy(to, from, size);
  return result();
}

static warpsight_probe_entry *observe(const char *name, uint64_t value) {
  warpsight_probe_entry *probe = warpsight_probe_register_cuda(name, nullptr, nullptr, 0);
  if (warpsight_instrument_data *data = warpsight_probe_device_data(probe)) {
    if (value < data->min) data->min = value;
    if (value > data->max) data->max = value;
    data->sum += value;
    data->bins[warpsight_probe_bin_index(value)]++;
  }
  return probe;
}

int main() {
  for (current_device = 0; current_device < 2; current_device++) {
    observe("published", 10);
    check(!warpsight_probe_publish_cuda(observe("published", 1000), nullptr), "publishing works");
  }
  observe("unpublished", 1);

  static warpsight_instrument_data own;
  own.value = 42;
  warpsight_probe_publish_cuda(
      warpsight_probe_register_storage("own", WARPSIGHT_COUNTER, nullptr, nullptr, 0, &own, 0),
      nullptr);

  out_of_memory = true;
  check(!observe("late", 1) && !last_error, "our failure is hidden");
  out_of_memory = false;
  last_error = cudaErrorInvalidValue;
  warpsight_probe_publish_cuda(observe("late", 1), nullptr);
  check(last_error != cudaSuccess, "the application still has an error to collect");
  check(capture_mode == cudaStreamCaptureModeGlobal, "the capture mode is put back");
  printf("%d calls\n", calls);
  return 0;
}
