// Just enough of a libcupti to be vetted. FAULT in the environment makes it misbehave, as does
// being compiled with BROKEN or INCOMPLETE.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int acts(const char *fault) {
  const char *wanted = getenv("FAULT");
  return wanted && !strcmp(wanted, fault);
}

int cuptiGetVersion(unsigned *version) {
#ifdef BROKEN
  return 15;
#endif
  if (getenv("CUDA_INJECTION64_PATH")) abort();
  if (acts("crash")) *(volatile int *)0 = 1;
  if (acts("exit")) fputs("no \033[1mlicence\n", stderr), exit(0);
  while (acts("hang")) pause();
  for (int i = 0; acts("chatter") && i < 100000; i++) dprintf(1 + i % 2, "{}\n");
  *version = VERSION;
  return 0;
}

void cuptiSubscribe(void) {}
void cuptiActivityRegisterCallbacks(void) {}
void cuptiActivityEnable(void) {}
void cuptiActivityDisable(void) {}
void cuptiActivityGetNextRecord(void) {}
#ifndef INCOMPLETE
void cuptiActivityFlushAll(void) {}
void cuptiActivityGetNumDroppedRecords(void) {}
#endif
