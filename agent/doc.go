// Package agent watches an inference engine. It recognises the engine in a
// command line, scrapes it once for all consumers, and keeps routers told about
// it.
//
// Hardware and GPU figures come from a store that its caller fills. The package
// knows nothing of CUDA, of the process that runs the engine, or of how a router
// chooses.
package agent
