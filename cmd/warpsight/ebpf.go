package main

import "github.com/warpsight/warpsight/profiler"

func ebpfSettings(config *profiler.EBPF) settings {
	return settings{
		{
			flag: "ebpf", variable: "EBPF", initial: "auto",
			usage: "probe the driver's calls from the kernel (`auto|on|off`); on warns if it cannot",
			parse: oneOf(&config.Mode, "auto", "on", "off"),
		},
		{
			flag: "ebpf-duty", variable: "EBPF_DUTY", initial: "0.1",
			usage: "probe launches and copies for this `SHARE` of each second; 1 is exact",
			parse: decimal(&config.Duty, 0.01, 1, "a share from 0.01 to 1, such as 0.1"),
		},
		{
			flag: "ebpf-sched", variable: "EBPF_SCHED", bare: true,
			usage: "also measure run-queue latency and off-CPU time; every task on the host pays a little",
			parse: isOn(&config.Sched),
		},
	}
}
