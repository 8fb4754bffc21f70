// The one subscriber of a process, and the callbacks that it has asked for.
#include "cupti_state.h"

enum { DOMAINS = 7, IDS = 1024 };

static _Atomic subscriber_func subscriber;
static void *_Atomic subscriber_data;
static atomic_bool wanted[DOMAINS][IDS];

void notify(uint32_t domain, uint32_t id, const void *data) {
  subscriber_func callback = subscriber;
  if (!callback || !wanted[domain][id] || calls_forbidden()) return;
  workload_thread = true;
  uint64_t entered = enter_client();
  callback(subscriber_data, domain, id, data);
  leave_client(entered);
}

CUptiResult cuptiSubscribe(void **handle, subscriber_func callback, void *user) {
  CUptiResult result = initialize(__func__);
  if (result) return result;
  if (!handle || !callback) return CUPTI_ERROR_INVALID_PARAMETER;
  if (faults[SUBSCRIBER_TAKEN].on) {
    forbid_calls("another profiler was found to own CUPTI", 0);
    uint64_t code = faults[SUBSCRIBER_TAKEN].value;
    return code ? code : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  subscriber_func nobody = NULL;
  if (!atomic_compare_exchange_strong(&subscriber, &nobody, callback)) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  subscriber_data = user;
  *handle = (void *)&subscriber;
  return CUPTI_SUCCESS;
}

static CUptiResult check_handle(const char *function, const void *handle) {
  CUptiResult result = initialize_optional(function);
  if (result) return result;
  return subscriber && handle == (void *)&subscriber ? CUPTI_SUCCESS
                                                     : CUPTI_ERROR_INVALID_PARAMETER;
}

static void want_domain(uint32_t domain, bool enable) {
  for (int id = 0; id < IDS; id++) wanted[domain][id] = enable;
}

CUptiResult cuptiUnsubscribe(void *handle) {
  CUptiResult result = check_handle(__func__, handle);
  if (result) return result;
  for (int domain = 0; domain < DOMAINS; domain++) want_domain(domain, false);
  subscriber = NULL;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id) {
  CUptiResult result = check_handle(__func__, handle);
  if (result) return result;
  if (domain == 0 || domain >= DOMAINS || id >= IDS) return CUPTI_ERROR_INVALID_PARAMETER;
  wanted[domain][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, void *handle, uint32_t domain) {
  CUptiResult result = check_handle(__func__, handle);
  if (result) return result;
  if (domain == 0 || domain >= DOMAINS) return CUPTI_ERROR_INVALID_PARAMETER;
  want_domain(domain, enable != 0);
  return CUPTI_SUCCESS;
}
