// Records histograms inside kernels, launched directly and replayed from a graph. It prints
// "expect NAME COUNT" for each histogram that a report of the run must hold.
#include <cstdio>

#include <warpsight/probe_cuda.h>

constexpr int kBlocks = 8, kThreads = 128, kLaunches = 5, kReplays = 7;

__global__ void record_index(warpsight_instrument_data *data) {
  WARPSIGHT_RECORD(data, blockIdx.x * blockDim.x + threadIdx.x);
}

__global__ void record_wait(warpsight_instrument_data *data) {
  unsigned long long start = warpsight_gtimer(), waited;
  do waited = warpsight_gtimer() - start;
  while (waited < 2000);
  if (threadIdx.x == 0) warpsight_device_record(data, waited);
}

static void check(cudaError_t error, const char *what) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(error));
  exit(1);
}

static void launch_directly(cudaStream_t stream) {
  warpsight_probe_entry *probe =
      warpsight_probe_register_cuda("device_thread_index", nullptr, nullptr, 0);
  for (int i = 0; i < kLaunches; i++)
    record_index<<<kBlocks, kThreads, 0, stream>>>(warpsight_probe_device_data(probe));
  check(cudaGetLastError(), "launching");
  check(warpsight_probe_publish_cuda(probe, stream), "publishing");
  printf("expect device_thread_index %d\n", kLaunches * kBlocks * kThreads);
}

// Registers in the middle of a capture in the strictest mode.
static void replay_graph(cudaStream_t stream) {
  const char *keys[] = {"launch"}, *values[] = {"graph"};
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "beginning the capture");
  warpsight_probe_entry *probe =
      warpsight_probe_register_cuda("device_wait_nanoseconds", keys, values, 1);
  record_wait<<<kBlocks, kThreads, 0, stream>>>(warpsight_probe_device_data(probe));
  check(warpsight_probe_publish_cuda(probe, stream), "capturing the publish");
  cudaGraph_t graph;
  check(cudaStreamEndCapture(stream, &graph), "ending the capture");
  cudaGraphExec_t executable;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating");
  for (int i = 0; i < kReplays; i++) check(cudaGraphLaunch(executable, stream), "replaying");
  printf("expect device_wait_nanoseconds %d\n", kReplays * kBlocks);
}

int main() {
  cudaStream_t stream;
  check(cudaStreamCreate(&stream), "creating a stream");
  launch_directly(stream);
  replay_graph(stream);
  check(cudaStreamSynchronize(stream), "running");
  return 0;
}
