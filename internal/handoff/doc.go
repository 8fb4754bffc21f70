// Package handoff lets a workload's processes hand a descriptor to the sidecar: an abstract Unix
// socket, so that no file is needed or left, over which each sends the run's secret and one
// descriptor.
//
// The supervisor owns the listening socket and each sidecar borrows it, so a process that comes
// and goes while no sidecar runs is still heard. The package knows nothing of what is handed over.
package handoff
