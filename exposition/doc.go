// Package exposition serves a [signals.Store] over HTTP: as JSON on /signals, in
// Prometheus's format on /metrics, and through PromQL under /api/v1/.
//
// It renders snapshots, and writes only its own losses to the store. It knows
// nothing of CUDA or of any other source: frames bring their own labels.
package exposition
