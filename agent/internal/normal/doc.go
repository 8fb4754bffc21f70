// Package normal reads a page in any engine's dialect as one set of values that a push can carry.
// It knows one page at a time, and neither where the page came from nor the time.
package normal
