// Package bpf watches a workload from the kernel: how long its calls into the CUDA driver take,
// how many bytes it copies, and why its threads are off the CPU. It needs nothing inside the
// workload, so it also works on a process that is already running.
//
// The package knows nothing of CUPTI, of how the workload was started, or of how signals are served.
package bpf
