// Package recent keeps the last minutes of a set of series in memory, in Prometheus's chunk
// encoding, and is the storage that its query engine reads.
//
// It knows nothing of signals or of HTTP.
package recent
