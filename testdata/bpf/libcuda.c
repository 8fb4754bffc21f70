// A stand-in for the driver whose calls take time, which the real one's do not without a GPU.
#include <unistd.h>

int cuCtxSynchronize(void) {
  return 0;
}

int cuLaunchKernel(void) {
  return 0;
}

int cuStreamSynchronize(long, long, long microseconds) {
  return usleep(microseconds);
}

int cuMemcpyDtoH_v2(long, long, long microseconds) {
  return usleep(microseconds);
}
