// Package console finds errors and Python tracebacks in a copy of the workload's output, and
// counts them by class.
//
// The copy may have gaps, endless lines and binary data; memory stays bounded whatever comes. The
// package knows nothing of terminals or of how the copy is made.
package console
