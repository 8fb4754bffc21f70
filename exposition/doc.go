// Package exposition serves a [signals.Store] over HTTP: as JSON on /signals and
// in Prometheus's format on /metrics.
//
// It renders snapshots and never writes to the store. It knows nothing of CUDA
// or of any other source: frames bring their own labels.
package exposition
