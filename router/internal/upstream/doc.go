// Package upstream sends requests to one engine over HTTP/1.1 connections that it keeps open.
//
// It stands in for http.Transport, which spends two goroutines on each connection and two
// hand-overs on each request. Here the caller's goroutine writes and reads, with net/http's own
// codec. No proxy is used, no redirect is followed and no compression is asked for.
//
// It knows nothing of replicas, retries on other engines, or what the bytes mean.
package upstream
