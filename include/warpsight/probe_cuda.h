// warpsight's probes inside CUDA kernels, for C++ built with nvcc or against the CUDA runtime.
// SPDX-License-Identifier: Apache-2.0
//
// Kernels record into device memory, where atomics are fast and always valid. The profiler makes no
// CUDA call, so it sees those values only after the application's own warpsight_probe_publish_cuda.
// Without the profiler nothing here calls CUDA, and kernels get a null pointer, which they ignore.
#ifndef WARPSIGHT_PROBE_CUDA_H
#define WARPSIGHT_PROBE_CUDA_H

#include <cuda_runtime_api.h>

#include "probe.h"

// Allows allocation while a graph is being captured, and hides our failures from the application's
// next cudaGetLastError, unless it has an error of its own to collect.
struct warpsight_impl_cuda_scope {
  bool clean = cudaPeekAtLastError() == cudaSuccess;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  bool relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;

  ~warpsight_impl_cuda_scope() {
    if (relaxed) cudaThreadExchangeStreamCaptureMode(&mode);
    if (clean) cudaGetLastError();
  }
};

// Returns the pointer to hand to a kernel; null for a host probe.
static inline warpsight_instrument_data *warpsight_probe_device_data(
    const warpsight_probe_entry *probe) {
  return probe ? __atomic_load_n(&probe->device_data, __ATOMIC_ACQUIRE) : nullptr;
}

// Works on a stream of its own, which no capture holds and which waits for no other. Nothing is
// freed on failure, because cudaFree waits for the whole device.
static inline warpsight_instrument_data *warpsight_impl_cuda_allocate(void) {
  const size_t size = sizeof(warpsight_instrument_data),
               min = offsetof(warpsight_instrument_data, min);
  cudaStream_t stream;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return nullptr;
  void *block = nullptr;
  bool failed = cudaMalloc(&block, size) || cudaMemsetAsync(block, 0, size, stream) ||
                cudaMemsetAsync(static_cast<char *>(block) + min, 0xff, sizeof(uint64_t), stream) ||
                cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  return failed ? nullptr : static_cast<warpsight_instrument_data *>(block);
}

// Ties a probe to a device block, or to a new one for null. The probe's shared memory is pinned,
// since only a copy to pinned memory never waits.
static inline warpsight_probe_entry *warpsight_impl_cuda_bind(warpsight_probe_entry *probe,
                                                              warpsight_instrument_data *block) {
  if (!probe) return nullptr;
  warpsight_instrument_data *bound = warpsight_probe_device_data(probe), *wanted = block;
  if (!bound) {
    cudaError_t pinned =
        cudaHostRegister(probe->data, sizeof *probe->data, cudaHostRegisterPortable);
    if (pinned && pinned != cudaErrorHostMemoryAlreadyRegistered)
      return warpsight_impl_refuse(probe->registry);
    if (!block && !(block = warpsight_impl_cuda_allocate()))
      return warpsight_impl_refuse(probe->registry);
    if (__atomic_compare_exchange_n(&probe->device_data, &bound, block, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
      return probe;
  }
  return !wanted || wanted == bound ? probe : warpsight_impl_refuse(probe->registry);
}

// Returns the histogram with this name and tags in the current device's memory, adding it if it is
// new. It may be called during graph capture, and lasts until the device is reset.
static inline warpsight_probe_entry *warpsight_probe_register_cuda(const char *name,
                                                                   const char *const *keys,
                                                                   const char *const *values,
                                                                   size_t tags) {
  warpsight_probe_registry *registry = warpsight_probe_reader_attach();
  if (!registry) return nullptr;
  warpsight_impl_cuda_scope scope;
  int device = 0;
  if (!scope.relaxed || cudaGetDevice(&device)) return warpsight_impl_refuse(registry);
  const uint32_t kind = WARPSIGHT_IMPL_ON_DEVICE + 1u + WARPSIGHT_HISTOGRAM;
  return warpsight_impl_cuda_bind(
      warpsight_impl_register(name, kind, static_cast<uint32_t>(device), keys, values, tags),
      nullptr);
}

// Registers a gauge, counter or histogram in the caller's own device block, which starts as zeros
// with `min` all ones and must outlive the last publish.
static inline warpsight_probe_entry *warpsight_probe_register_storage(
    const char *name, warpsight_probe_type type, const char *const *keys, const char *const *values,
    size_t tags, warpsight_instrument_data *block, int device) {
  warpsight_probe_registry *registry = warpsight_probe_reader_attach();
  if (!registry) return nullptr;
  warpsight_impl_cuda_scope scope;
  if (!scope.relaxed || !block || type >= WARPSIGHT_PROFILE) return warpsight_impl_refuse(registry);
  const uint32_t kind = WARPSIGHT_IMPL_ON_DEVICE + 1u + type;
  return warpsight_impl_cuda_bind(
      warpsight_impl_register(name, kind, static_cast<uint32_t>(device), keys, values, tags),
      block);
}

// Queues a copy of the probe's totals to the profiler, behind the work in `stream`, and returns
// what cudaMemcpyAsync does. During capture the copy becomes a node, so that each replay publishes.
static inline cudaError_t warpsight_probe_publish_cuda(warpsight_probe_entry *probe,
                                                       cudaStream_t stream) {
  const warpsight_instrument_data *block = warpsight_probe_device_data(probe);
  if (!block) return cudaSuccess;
  return cudaMemcpyAsync(probe->data, block, sizeof *block, cudaMemcpyDeviceToHost, stream);
}

#ifdef __CUDACC__

// Counts one observation for each thread that calls it.
static __device__ __forceinline__ void warpsight_device_record(warpsight_instrument_data *data,
                                                               unsigned long long value) {
  if (!data) return;
  unsigned shift = 61 - __clzll(static_cast<long long>(value | 4));
  atomicMin(reinterpret_cast<unsigned long long *>(&data->min), value);
  atomicMax(reinterpret_cast<unsigned long long *>(&data->max), value);
  atomicAdd(reinterpret_cast<unsigned long long *>(&data->sum), value);
  atomicAdd(reinterpret_cast<unsigned long long *>(&data->bins[4 * shift + (value >> shift)]),
            1ULL);
}

#define WARPSIGHT_RECORD(data, value) warpsight_device_record(data, value)

// Reads the device's clock, in nanoseconds.
static __device__ __forceinline__ unsigned long long warpsight_gtimer(void) {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

#endif

#endif
