// Package scrape parses a page in Prometheus's text format, and copies its
// series into a store under their own names. It knows no engine and no metric.
package scrape
