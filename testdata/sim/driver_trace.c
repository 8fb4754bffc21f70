// The driver's side of the seam: what it tells CUPTI, if one is attached.
#include "driver_state.h"

const struct observer *_Atomic observer;

__attribute__((constructor)) static void load(void) {
  read_faults();
}

static int version(void) {
  return faults[DRIVER_VERSION].on ? (int)faults[DRIVER_VERSION].value : 13010;
}

static void observe(const struct observer *cupti) {
  observer = cupti;
}

const struct driver_seam sim_driver = {version, observe, capturing_since};

uint32_t next_correlation(void) {
  static _Atomic uint32_t last;
  return ++last;
}

void report(const struct work *work) {
  if (observer) observer->record(work);
}

void announce(uint32_t id, void *descriptor) {
  struct resource_data data = {.context = current_context, .descriptor = descriptor};
  if (observer) observer->notify(DOMAIN_RESOURCE, id, &data);
}

void enter_api(struct api_call *call, uint32_t id, const char *function, const void *params,
               const char *symbol) {
  *call = (struct api_call){.id = id};
  call->data = (struct api_data){
      .site = SITE_ENTER,
      .function = function,
      .params = params,
      .symbol = symbol,
      .context = current_context,
      .context_id = context_id(current_context->device),
      .correlation_data = &call->scratch,
      .correlation = next_correlation(),
  };
  if (observer) observer->notify(DOMAIN_DRIVER_API, id, &call->data);
}

CUresult exit_api(struct api_call *call, CUresult result) {
  call->data.site = SITE_EXIT;
  call->data.result = &result;
  if (observer) observer->notify(DOMAIN_DRIVER_API, call->id, &call->data);
  call->data.result = NULL;
  return result;
}

void sim_step_clock(int64_t ns) {
  if (observer) observer->step_clock(ns);
}

void sim_write_stats(void) {
  if (observer) observer->write_stats();
}
