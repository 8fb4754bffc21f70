// Package history derives what no single scrape can tell: the latencies and
// speeds of the last minute, and how long an engine has stood still. The time is
// passed in, and nothing here is safe for concurrent use.
package history
