// Loading, attaching to the driver, the clock, and the states in which CUPTI must not be called.
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "cupti_state.h"

enum { API_VERSION = SIM_CUDA_MAJOR == 12 ? 28 : 130101 };

const struct driver_seam *driver;

static pid_t owner;
static _Atomic uint64_t clock_offset;
static const char *_Atomic forbidden_because;
static _Atomic uint64_t forbidden_from;
static _Thread_local bool told_to_stop;

__attribute__((constructor)) static void load(void) {
  read_faults();
  if (faults[CRASH_ON_LOAD].on) raise(SIGSEGV);
  if (faults[HANG_ON_LOAD].on) hang();
  owner = getpid();
  clock_offset = clock_ns(CLOCK_REALTIME) - now_ns();
}

bool in_forked_child(void) {
  return getpid() != owner;
}

uint64_t cupti_time(uint64_t ns) {
  return ns + clock_offset;
}

static void step_clock(int64_t ns) {
  clock_offset += ns;
}

// The grace is for other threads, which may be on their way into a call that no client could stop.
void forbid_calls(const char *why, uint64_t grace) {
  told_to_stop = true;
  forbidden_from = now_ns() + grace;
  forbidden_because = why;
}

bool calls_forbidden(void) {
  return forbidden_because != NULL;
}

void check_usable(const char *function) {
  const char *why = forbidden_because;
  if (why && (told_to_stop || now_ns() >= forbidden_from))
    die("%s was called after %s", function, why);
}

// Like the real library, this one finds the driver when first needed, and loads without one.
static void attach(void) {
  static const struct observer observer = {record,        traces_graphs, notify,
                                           release_names, step_clock,    write_stats};
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  const struct driver_seam *found = library ? dlsym(library, "sim_driver") : NULL;
  if (!found || found->version() / 1000 < SIM_CUDA_MAJOR) return;
  driver = found;
  driver->observe(&observer);
}

CUptiResult initialize(const char *function) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  check_usable(function);
  if (faults[INIT_ERROR].on) return faults[INIT_ERROR].value;
  pthread_once(&once, attach);
  return driver ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult initialize_optional(const char *function) {
  CUptiResult result = initialize(function);
  return result || !faults[NO_OPTIONAL].on ? result : CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
  check_usable(__func__);
  if (!version) return CUPTI_ERROR_INVALID_PARAMETER;
  *version = API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
  check_usable(__func__);
  *text = result ? "a simulated CUPTI error" : "CUPTI_SUCCESS";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp) {
  CUptiResult result = initialize_optional(__func__);
  if (!result) *timestamp = cupti_time(now_ns());
  return result;
}

static CUptiResult identify(const char *function, const void *handle, uint32_t *id) {
  CUptiResult result = initialize_optional(function);
  if (result) return result;
  if (!handle || !id) return CUPTI_ERROR_INVALID_PARAMETER;
  *id = ((const struct graph_identity *)handle)->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t *id) {
  return identify(__func__, graph, id);
}

CUptiResult cuptiGetGraphExecId(CUgraphExec exec, uint32_t *id) {
  return identify(__func__, exec, id);
}

CUptiResult cuptiFinalize(void) {
  die("cuptiFinalize races with the workload's threads");
}

CUptiResult cuptiActivityRegisterTimestampCallback(uint64_t (*timestamp)(void)) {
  die("a timestamp callback corrupts kernel times once another profiler registers its own");
}
