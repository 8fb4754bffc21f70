// Package dialect reads each engine's metric names as one set of values, and
// merges ranks without counting a request twice. It knows one page at a time,
// and neither where the page came from nor the time.
package dialect
