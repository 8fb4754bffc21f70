// Package uplink keeps one router told about one replica, and works out the
// address at which that router can call it. It does not know what a push holds.
package uplink
