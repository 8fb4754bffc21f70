//go:build cgo

package device

import "github.com/NVIDIA/go-nvml/pkg/nvml"

// Each reading is a call into the driver, so what moves slowly is read at every nth poll.
const (
	always = 1
	seldom = 5
	rarely = 30
)

// A probe adds readings to a device's sample.
type probe struct {
	name  string // of its main function, for errors
	every int
	read  func(*device) nvml.Return
}

const milli = 1000

var probes = []probe{
	{"nvmlDeviceGetUtilizationRates", always, readUtilization},
	{"nvmlDeviceGetMemoryInfo", always, readMemory},
	{"nvmlDeviceGetTemperature", always, gauge("gpu_temperature_celsius", 1, with(nvml.Device.GetTemperature, nvml.TEMPERATURE_GPU))},
	{"nvmlDeviceGetPowerUsage", always, gauge("gpu_power_usage_watts", milli, nvml.Device.GetPowerUsage)},
	{"nvmlDeviceGetClockInfo", always, gauge("gpu_clock_sm_megahertz", 1, with(nvml.Device.GetClockInfo, nvml.CLOCK_SM))},
	{"nvmlDeviceGetCurrentClocksEventReasons", always, readSlowdown},

	{"nvmlDeviceGetClockInfo", seldom, gauge("gpu_clock_mem_megahertz", 1, with(nvml.Device.GetClockInfo, nvml.CLOCK_MEM))},
	{"nvmlDeviceGetPerformanceState", seldom, gauge("gpu_performance_state", 1, performanceState)},
	{"nvmlDeviceGetFanSpeed", seldom, gauge("gpu_fan_speed_percent", 1, nvml.Device.GetFanSpeed)},
	{"nvmlDeviceGetTotalEnergyConsumption", seldom, counter("gpu_energy_joules", milli, nvml.Device.GetTotalEnergyConsumption)},
	{"nvmlDeviceGetPcieThroughput", seldom, readPCIeThroughput},
	{"nvmlDeviceGetNvLinkState", rarely, readLinks},
	{"nvmlDeviceGetFieldValues", seldom, readLinkThroughput},

	{"nvmlDeviceGetNvLinkErrorCounter", rarely, readLinkErrors},
	{"nvmlDeviceGetPowerManagementLimit", rarely, gauge("gpu_power_management_limit_watts", milli, nvml.Device.GetPowerManagementLimit)},
	{"nvmlDeviceGetMaxClockInfo", rarely, gauge("gpu_max_clock_sm_megahertz", 1, with(nvml.Device.GetMaxClockInfo, nvml.CLOCK_SM))},
	{"nvmlDeviceGetCurrPcieLinkGeneration", rarely, gauge("gpu_pcie_link_generation", 1, nvml.Device.GetCurrPcieLinkGeneration)},
	{"nvmlDeviceGetCurrPcieLinkWidth", rarely, gauge("gpu_pcie_link_width", 1, nvml.Device.GetCurrPcieLinkWidth)},
	{"nvmlDeviceGetPcieReplayCounter", rarely, counter("gpu_pcie_replay_counter", 1, nvml.Device.GetPcieReplayCounter)},
	ecc("gpu_ecc_errors_corrected_volatile", nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC),
	ecc("gpu_ecc_errors_corrected_aggregate", nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.AGGREGATE_ECC),
	ecc("gpu_ecc_errors_uncorrected_volatile", nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC),
	ecc("gpu_ecc_errors_uncorrected_aggregate", nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.AGGREGATE_ECC),
}

type number interface {
	~int | ~int32 | ~uint32 | ~uint64
}

// gauge reads one value of the board, and divides it by perUnit.
func gauge[N number](name string, perUnit float64, get func(nvml.Device) (N, nvml.Return)) func(*device) nvml.Return {
	return single((*device).gauge, name, perUnit, get)
}

func counter[N number](name string, perUnit float64, get func(nvml.Device) (N, nvml.Return)) func(*device) nvml.Return {
	return single((*device).counter, name, perUnit, get)
}

func single[N number](add func(*device, string, float64), name string, perUnit float64, get func(nvml.Device) (N, nvml.Return)) func(*device) nvml.Return {
	return func(d *device) nvml.Return {
		value, ret := get(d.board)
		if ret == nvml.SUCCESS {
			add(d, name, float64(value)/perUnit)
		}
		return ret
	}
}

// with fixes a getter's argument.
func with[A, N any](get func(nvml.Device, A) (N, nvml.Return), argument A) func(nvml.Device) (N, nvml.Return) {
	return func(board nvml.Device) (N, nvml.Return) { return get(board, argument) }
}

func ecc(name string, kind nvml.MemoryErrorType, since nvml.EccCounterType) probe {
	return probe{"nvmlDeviceGetTotalEccErrors", rarely, counter(name, 1, func(board nvml.Device) (uint64, nvml.Return) {
		return board.GetTotalEccErrors(kind, since)
	})}
}

func performanceState(board nvml.Device) (nvml.Pstates, nvml.Return) {
	state, ret := board.GetPerformanceState()
	if ret == nvml.SUCCESS && state == nvml.PSTATE_UNKNOWN {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	return state, ret
}

// readUtilization gives the mean of the latest polls, since each covers a second or less.
func readUtilization(d *device) nvml.Return {
	const window = 5
	rates, ret := d.board.GetUtilizationRates()
	if ret != nvml.SUCCESS {
		d.utilization = nil
		return ret
	}
	d.utilization = append(d.utilization[max(0, len(d.utilization)+1-window):], rates)
	var gpu, memory float64
	for _, u := range d.utilization {
		gpu, memory = gpu+float64(u.Gpu), memory+float64(u.Memory)
	}
	d.gauge("gpu_utilization_percent", gpu/float64(len(d.utilization)))
	d.gauge("gpu_memory_utilization_percent", memory/float64(len(d.utilization)))
	return ret
}

func readMemory(d *device) nvml.Return {
	memory, ret := d.self.GetMemoryInfo_v2()
	if ret == nvml.SUCCESS {
		d.gauge("gpu_memory_reserved_bytes", float64(memory.Reserved))
	} else if refused(ret) {
		var old nvml.Memory // counts what the driver reserves as used
		old, ret = d.self.GetMemoryInfo()
		memory = nvml.Memory_v2{Total: old.Total, Free: old.Free, Used: old.Used}
	}
	if ret == nvml.SUCCESS {
		d.gauge("gpu_memory_total_bytes", float64(memory.Total))
		d.gauge("gpu_memory_free_bytes", float64(memory.Free))
		d.gauge("gpu_memory_used_bytes", float64(memory.Used))
	}
	return ret
}
