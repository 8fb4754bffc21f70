// Package affinity sends a request to the replica that probably has its prefix cached.
//
// [NewKey] reduces a request to a few hashes, and needs no lock. A model's [Table] remembers where
// each hash went last. A session, or a conversation that goes on, stays there. Anything else is a
// placement: it follows a prefix that few share, or else takes the first replica in rendezvous
// order that has no more than its share. Hashes have no seed, so routers mostly agree.
//
// The package keeps no text, and knows nothing of policies, queues, clocks or locks.
package affinity
