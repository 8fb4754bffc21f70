// Package env reads the profiler's variables under both of their spellings:
// WARPSIGHT_, which wins, and GRAPHSIGNAL_, which existing setups use.
//
// It knows no variable by name and parses no value.
package env
