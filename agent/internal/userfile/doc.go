// Package userfile reads the small files that users write for an engine or the
// agent, however their editor saved them. It knows nothing of what they configure.
package userfile
