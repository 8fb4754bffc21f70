// Package httpguard decides whether an HTTP request may be served: by its
// bearer token, and by its Host header when the server is on loopback.
//
// It only answers yes or no. Routes and the shape of a refusal belong to the
// server that asks.
package httpguard
