// Demo profiles an LLM-like workload on a simulated GPU, and prints what warpsight saw.
//
// It knows warpsight only as a user does: by its command line and /signals.
package main
