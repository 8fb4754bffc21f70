// Package machine reads what other collectors have stored about the GPUs and the
// host. A series that has stopped being written counts as absent. The package
// measures nothing itself.
package machine
