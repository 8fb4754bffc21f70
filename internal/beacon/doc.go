// Package beacon lets a client find the servers on its machine without trying ports. A server
// holds an abstract Unix socket whose name says its address; the kernel lists the name, tells who
// holds it, and drops it with the process.
//
// Any user can take any such name, so a name is only a hint. The package knows nothing of HTTP.
package beacon
