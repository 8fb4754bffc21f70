// Package decode turns a stream of messages into profiles, counters and the collector's state. It
// adds up events in plain arrays and writes to the store once a second, so an event allocates
// nothing and takes no lock.
//
// It trusts no message, reads no clock and knows nothing of where the stream comes from, so a
// recording decodes exactly as the live run did.
package decode
