package signals

// Lost is [Sink.Lost] for a reader of the store, which is no collector.
func (s *Store) Lost(reason string, n uint64) { (&Sink{store: s}).Lost(reason, n) }
