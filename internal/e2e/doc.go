// Package e2e holds only tests and benchmarks. They build the warpsight binary and drive its
// router from outside, with real engines and clients.
package e2e
