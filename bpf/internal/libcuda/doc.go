// Package libcuda finds the CUDA driver library in a process, and the places in it to probe.
//
// It only reads files, and knows nothing of eBPF.
package libcuda
