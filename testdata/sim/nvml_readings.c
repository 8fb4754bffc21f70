// The simulated NVML's readings, all made up: GPU 0 is busy and the others are idle.
#include "nvml_state.h"

enum { LINKS = 3, ACTIVE_LINKS = 2, IDLE_REASON = 1 };
static const unsigned long long GIB = 1ull << 30;

static bool busy(nvmlDevice_t device) {
  return device.handle->index == 0;
}

static unsigned watts(nvmlDevice_t device) {
  return busy(device) ? 450 : 70;
}

static nvmlReturn_t answer(nvmlDevice_t device, unsigned *out, unsigned value) {
  *out = value;
  return check_board(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
  begin_poll(device);
  *rates = busy(device) ? (nvmlUtilization_t){85, 40} : (nvmlUtilization_t){0, 0};
  return has_mig(device) ? NVML_ERROR_NOT_SUPPORTED : check_board(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  if (memory->version != (sizeof *memory | 2 << 24)) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = (device.handle->instance ? 40 : 80) * GIB;
  memory->reserved = GIB / 2;
  memory->used = busy(device) ? 30 * GIB : 0;
  memory->free = memory->total - memory->reserved - memory->used;
  return check_device(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  nvmlMemory_v2_t v2 = {.version = sizeof v2 | 2 << 24};
  nvmlReturn_t result = nvmlDeviceGetMemoryInfo_v2(device, &v2);
  *memory = (nvmlMemory_t){.total = v2.total, .free = v2.free, .used = v2.used + v2.reserved};
  return result;
}

EXPORT nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                             unsigned *celsius) {
  static unsigned calls;
  if (faults[SIM_NVML_FLAKY].on && calls++ < 3) return NVML_ERROR_UNKNOWN;
  return answer(device, celsius, busy(device) ? 64 : 31);
}

// A data-centre board has no fan. A client that asks again has not listened.
EXPORT nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned *percent) {
  static unsigned asked[GPUS];
  if (++asked[device.handle->index] > INSTANCES) die("asked again for what is not supported");
  return NVML_ERROR_NOT_SUPPORTED;
}

EXPORT nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
  return answer(device, milliwatts, watts(device) * 1000);
}

EXPORT nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *milliwatts) {
  return answer(device, milliwatts, 700000);
}

EXPORT nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                        unsigned long long *millijoules) {
  *millijoules = 5000000 + uptime_ns() / MILLISECOND * watts(device);
  return check_board(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                           unsigned *mhz) {
  return answer(device, mhz, type != NVML_CLOCK_SM ? 2600 : busy(device) ? 1800 : 350);
}

EXPORT nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type,
                                              unsigned *mhz) {
  return answer(device, mhz, type != NVML_CLOCK_SM ? 2600 : 2000);
}

EXPORT nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t device, nvmlPstates_t *state) {
  *state = 0;
  return check_board(device);
}

static unsigned long long reasons(nvmlDevice_t device) {
  return busy(device) ? faults[SIM_NVML_SLOWDOWN].value : IDLE_REASON;
}

EXPORT nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                              unsigned long long *mask) {
  *mask = reasons(device) & 0xffff;
  return check_board(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                           unsigned long long *mask) {
  return nvmlDeviceGetCurrentClocksThrottleReasons(device, mask);
}

EXPORT nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
  return answer(device, generation, 5);
}

EXPORT nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *width) {
  return answer(device, width, 16);
}

EXPORT nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned *replays) {
  return answer(device, replays, 0);
}

EXPORT nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                                unsigned *kilobytes) {
  sleep_until(now_ns() + 20 * MILLISECOND);
  unsigned rate = counter == NVML_PCIE_UTIL_TX_BYTES ? 1000000 : 2000000;
  return answer(device, kilobytes, busy(device) ? rate : 0);
}

EXPORT nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                                nvmlEccCounterType_t counter,
                                                unsigned long long *errors) {
  *errors = type == NVML_MEMORY_ERROR_TYPE_CORRECTED && counter == NVML_AGGREGATE_ECC ? 7 : 0;
  return check_board(device);
}

EXPORT nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                             nvmlEnableState_t *active) {
  *active = link < ACTIVE_LINKS;
  return link < LINKS ? check_board(device) : NVML_ERROR_INVALID_ARGUMENT;
}

EXPORT nvmlReturn_t nvmlDeviceGetNvLinkErrorCounter(nvmlDevice_t device, unsigned link,
                                                    nvmlNvLinkErrorCounter_t counter,
                                                    unsigned long long *errors) {
  *errors = counter == NVML_NVLINK_ERROR_DL_REPLAY ? 2 : 0;
  return link < ACTIVE_LINKS ? check_board(device) : NVML_ERROR_NOT_SUPPORTED;
}

// A reason that is on half the time. In the upper 16 bits of the fault it never shows in the mask.
static uint64_t slowed_ns(nvmlDevice_t device, unsigned reason) {
  return SECOND + ((reasons(device) | reasons(device) >> 16) & reason ? uptime_ns() / 2 : 0);
}

static bool read_field(nvmlDevice_t device, nvmlFieldValue_t *field) {
  // The three slowdown counters came with driver 575, and moved in 580.
  unsigned id = field->fieldId, slowdown = id - (driver_branch() >= 580 ? 269 : 251);
  unsigned long long *value = &field->value.ullVal;
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  if (slowdown < 3 && driver_branch() >= 575) {
    *value = slowed_ns(device, nvmlClocksEventReasonSwThermalSlowdown << slowdown);
  } else if (id == NVML_FI_DEV_PERF_POLICY_POWER) {
    *value = slowed_ns(device, nvmlClocksEventReasonSwPowerCap);
  } else if (id >= NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX &&
             id <= NVML_FI_DEV_NVLINK_THROUGHPUT_RAW_RX) {
    *value = id * 1000ull * (field->scopeId == ~0u ? ACTIVE_LINKS : 1);
  } else {
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    *value = ~0ull;  // the half of the union that is not written holds rubbish
    if (id == NVML_FI_DEV_NVLINK_LINK_COUNT) {
      field->value.uiVal = device.handle->index < 4 ? LINKS : 0;
    } else if (id == NVML_FI_DEV_NVLINK_GET_SPEED) {
      field->value.uiVal = 26000 - 1000 * field->scopeId;
    } else if (id == NVML_FI_DEV_PCIE_COUNT_TX_BYTES || id == NVML_FI_DEV_PCIE_COUNT_RX_BYTES) {
      // 50 and 25 GB/s, at which 32 bits wrap several times a second.
      unsigned rate = id == NVML_FI_DEV_PCIE_COUNT_TX_BYTES ? 50 : 25;
      field->value.uiVal = busy(device) ? uptime_ns() * rate : 0;
      return driver_branch() >= 550;
    } else {
      return false;
    }
  }
  return true;
}

EXPORT nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count,
                                             nvmlFieldValue_t *fields) {
  for (int i = 0; i < count; i++)
    fields[i].nvmlReturn = read_field(device, &fields[i]) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
  return check_board(device);
}
