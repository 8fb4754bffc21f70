// A libcuda that reports the version in DRIVER, and fails as NVIDIA's stub does without one.
#include <stdlib.h>

int cuInit(unsigned flags) {
  abort();
}

int cuDriverGetVersion(int *version) {
  if (!getenv("DRIVER")) return 34;
  *version = atoi(getenv("DRIVER"));
  return 0;
}
