package wire

import "net/url"

// AgentsPath and a peer id make the path of the DELETE that is a Farewell.
const AgentsPath = "/agent/v1/agents/"

// InstanceParameter is the query parameter that holds a Farewell's instance.
const InstanceParameter = "instance"

// Farewell removes a replica, unless another instance has taken its place. It
// is an instance's last word: a push of it that arrives afterwards is late.
type Farewell struct {
	PeerID   string
	Instance string
}

// Target returns the path and query of the request.
func (f Farewell) Target() string {
	return AgentsPath + url.PathEscape(f.PeerID) + "?" + url.Values{InstanceParameter: {f.Instance}}.Encode()
}

// Validate names the first thing that is wrong with f.
func (f Farewell) Validate() error {
	var c checker
	c.identifier("peer_id", f.PeerID)
	c.identifier("instance", f.Instance)
	return c.err
}
