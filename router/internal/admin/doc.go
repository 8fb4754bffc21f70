// Package admin serves every route that is not relayed: the routing table, models, policies and
// the agents' own. It knows nothing of credentials; its caller decides who reaches which handler.
package admin
