// Package locate finds the copies of libcupti that a command could use, and tries each in a child
// process, since a libcupti can crash or hang whoever loads it. It never loads one into its caller,
// runs no Python, and does not know how a library reaches the workload.
package locate
