// Package metrics serves the router's /metrics. All that concerns a replica or a model is drawn
// from the fleet at each scrape, so a series ends with what it describes, and no label holds text
// that a caller chose.
package metrics
