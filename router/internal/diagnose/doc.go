// Package diagnose asks a router about a request, a session or what is running, and explains the
// answer: to a program as a JSON envelope, and to a person as a short page.
//
// It makes at most two GETs, to one origin, and changes nothing. It trusts nothing in a reply:
// what is out of bounds becomes null. It describes what was measured and never names a cause.
package diagnose
