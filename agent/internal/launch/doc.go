// Package launch finds an inference engine in a command line, reads where it
// will listen, and switches its metrics on. It runs nothing, and of a command
// that it does not know for certain it changes nothing.
package launch
