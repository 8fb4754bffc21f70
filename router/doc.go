// Package router sends inference requests to the replicas that agents report, as a policy directs.
//
// A router holds nothing that it cannot learn again from the next push, so any number of them can
// serve one fleet. It knows replicas only by what their agents say and by how they answer: nothing
// of the profiler, of CUDA or of an engine's own metric names.
package router
