// What the two programs share.
#pragma once
#include "base.h"
#include "driver.h"

// Ends the program with status 1 if a driver call failed.
void must(CUresult result, const char *doing);
CUcontext use_device(int ordinal);
CUmodule load_module(void);
CUfunction find_kernel(CUmodule module, const char *name);
void launch(CUfunction function, uint64_t duration, CUstream stream);
// Ends a capture as PyTorch does: the graph is destroyed as soon as it has been instantiated.
CUgraphExec finish_capture(CUstream stream);
