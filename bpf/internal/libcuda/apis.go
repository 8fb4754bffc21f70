package libcuda

import "strings"

// A Class says how often a kind of function is called, and so how it can be probed.
type Class int

const (
	// Wait is a sync or a graph launch: few functions, and long calls that a window would miss.
	Wait Class = iota
	// Setup is a module load or an allocation, which is rare.
	Setup
	// Hot is a launch, a copy or the like, made tens of thousands of times a second.
	Hot
)

// An API is a driver function with all its variants.
type API struct {
	Name  string
	Class Class
	// SizeArgument is the position, from 1, of a copy's number of bytes, and 0 if there is none.
	SizeArgument int
	// Direction is "other" for a copy whose direction only the driver knows.
	Direction string
}

// APIs are the functions that are probed.
var APIs = [...]API{
	{Name: "cuCtxSynchronize", Class: Wait},
	{Name: "cuEventSynchronize", Class: Wait},
	{Name: "cuStreamSynchronize", Class: Wait},
	{Name: "cuGraphLaunch", Class: Wait},

	{Name: "cuLibraryLoadData", Class: Setup},
	{Name: "cuLibraryLoadFromFile", Class: Setup},
	{Name: "cuModuleLoad", Class: Setup},
	{Name: "cuModuleLoadData", Class: Setup},
	{Name: "cuModuleLoadDataEx", Class: Setup},
	{Name: "cuModuleLoadFatBinary", Class: Setup},
	{Name: "cuMemAlloc", Class: Setup},
	{Name: "cuMemAllocHost", Class: Setup},
	{Name: "cuMemAllocManaged", Class: Setup},
	{Name: "cuMemAllocPitch", Class: Setup},
	{Name: "cuMemCreate", Class: Setup},
	{Name: "cuMemHostAlloc", Class: Setup},
	{Name: "cuMemFree", Class: Setup},
	{Name: "cuMemFreeHost", Class: Setup},
	{Name: "cuMemRelease", Class: Setup},

	{Name: "cuLaunchKernel", Class: Hot},
	{Name: "cuLaunchKernelEx", Class: Hot},
	{Name: "cuLaunchCooperativeKernel", Class: Hot},
	{Name: "cuMemAllocAsync", Class: Hot},
	{Name: "cuMemAllocFromPoolAsync", Class: Hot},
	{Name: "cuMemFreeAsync", Class: Hot},

	{"cuMemcpyHtoD", Hot, 3, "host_to_device"},
	{"cuMemcpyHtoDAsync", Hot, 3, "host_to_device"},
	{"cuMemcpyDtoH", Hot, 3, "device_to_host"},
	{"cuMemcpyDtoHAsync", Hot, 3, "device_to_host"},
	{"cuMemcpyDtoD", Hot, 3, "device_to_device"},
	{"cuMemcpyDtoDAsync", Hot, 3, "device_to_device"},
	{"cuMemcpyPeer", Hot, 5, "peer_to_peer"},
	{"cuMemcpyPeerAsync", Hot, 5, "peer_to_peer"},
	{"cuMemcpy", Hot, 3, "other"},
	{"cuMemcpyAsync", Hot, 3, "other"},
	{Name: "cuMemcpy2D", Class: Hot},
	{Name: "cuMemcpy2DAsync", Class: Hot},
	{Name: "cuMemcpy2DUnaligned", Class: Hot},
	{Name: "cuMemcpy3D", Class: Hot},
	{Name: "cuMemcpy3DAsync", Class: Hot},
	{Name: "cuMemcpyBatchAsync", Class: Hot},

	{Name: "cuMemsetD8", Class: Hot},
	{Name: "cuMemsetD8Async", Class: Hot},
	{Name: "cuMemsetD16", Class: Hot},
	{Name: "cuMemsetD16Async", Class: Hot},
	{Name: "cuMemsetD32", Class: Hot},
	{Name: "cuMemsetD32Async", Class: Hot},
	{Name: "cuMemsetD2D8", Class: Hot},
	{Name: "cuMemsetD2D8Async", Class: Hot},
}

// baseName removes the suffixes that tell a function's variants apart.
func baseName(symbol string) string {
	for _, suffix := range []string{"_ptsz", "_ptds", "_v2"} {
		symbol = strings.TrimSuffix(symbol, suffix)
	}
	return symbol
}
