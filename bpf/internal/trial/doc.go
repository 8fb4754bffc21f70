// Package trial finds out which probes work here, by trying them on a child that does not matter.
// A version number would not do: distributions carry fixes back to older kernels.
//
// It knows nothing of CUDA or of the collector's own programs.
package trial
