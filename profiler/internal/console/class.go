package console

import "bytes"

// A class is an index into classes.
type class int

// classes are in order of precedence. An error has the first that any of its lines matches.
var classes = [...]struct {
	name    string
	markers []string
	pairs   [][2]string // the first and then, later in the line, the second
}{
	{
		name: "gpu_oom",
		markers: []string{
			"OutOfMemoryError", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
			"CUBLAS_STATUS_ALLOC_FAILED", "hipErrorOutOfMemory", "No available memory for the cache blocks",
		},
		pairs: [][2]string{{"CUDA", "out of memory"}, {"HIP", "out of memory"}},
	},
	{
		name: "cuda_error",
		markers: []string{
			"CUDA error", "CUDA runtime error", "cudaError", "CUDA_ERROR_", "HIP error", "hipError",
			"CUBLAS_STATUS_", "CUDNN_STATUS_", "Triton Error [CUDA]", "illegal memory access",
			"illegal instruction", "unspecified launch failure", "device-side assert", "misaligned address",
		},
	},
	{
		name: "nccl",
		markers: []string{
			"NCCL error", "ncclInternalError", "ncclSystemError", "ncclUnhandledCudaError", "ncclRemoteError",
			"ncclInvalidUsage", "ncclInvalidArgument", "ProcessGroupNCCL", "DistBackendError", "RCCL",
			"Watchdog caught collective operation timeout",
		},
	},
	{name: "engine"},
}

const defaultClass = class(len(classes) - 1)

// with returns the class of an error after one more line of it.
func (c class) with(text []byte) class {
	for better := range c {
		if containsAny(text, classes[better].markers) {
			return better
		}
		for _, pair := range classes[better].pairs {
			if _, rest, _ := bytes.Cut(text, []byte(pair[0])); bytes.Contains(rest, []byte(pair[1])) {
				return better
			}
		}
	}
	return c
}
