// Package promapi answers the reading part of Prometheus's HTTP API, with Prometheus's engine.
//
// It knows nothing of signals, and leaves methods and access to whoever mounts it.
package promapi
