// Package policy reads routing policies and says which replicas a step admits.
//
// [Parse], [Load] and [LoadSet] are strict, and their errors name the file, the line and what to
// write instead. What they return is immutable and safe to share: a reload swaps one [Set] for
// another, and a request keeps the [Policy] that it began with.
//
// To select, go through [Policy.Steps] in order and keep each replica that passes [Match.Admits]
// and [Step.Gate]. Neither allocates or locks.
//
// The package knows nothing of HTTP or of the registry. It names strategies but does not run them.
package policy
