package router_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warpsight/warpsight/router"
)

func TestAConversationKeepsItsReplica(t *testing.T) {
	// The limit makes the router rewrite each body before its messages.
	r := start(t, router.Config{PolicyFile: file(t, "routing_policy: {strategy: prefix-affinity}"), MaxOutputTokens: 5})
	for _, id := range []string{"a", "b", "c"} {
		r.join(id, answers(http.StatusOK, `{"id":"`+id+`"}`))
	}
	homes, used := map[int]string{}, map[string]bool{}
	for turn := range 3 {
		for i := range 9 {
			body := fmt.Sprintf(`{"model":"m","max_tokens":100000,"system":"Be brief.","messages":[{"role":"user","content":"Topic %d"}%s]}`,
				i, strings.Repeat(`,{"role":"assistant","content":"hi"},{"role":"user","content":"more"}`, turn))
			reply := r.call("POST", "/v1/messages", body)
			reply.is(t, http.StatusOK, homes[i])
			homes[i], used[reply.body] = reply.body, true
		}
	}
	if len(used) != 3 {
		t.Errorf("the conversations went to %v", homes)
	}
	home := r.chat("X-Session-Affinity", "s").body
	r.call("POST", "/v1/responses", `{"model":"m","input":"something else"}`, "X-Session-Affinity", "s").is(t, http.StatusOK, home)
	r.call("GET", "/metrics", "").is(t, http.StatusOK, `hivenet_router_affinity_requests_total{model="m",result="hit"} 19`,
		`{model="m",result="miss"} 10`, `{model="m",result="overflow"} 0`, `hivenet_router_affinity_forgotten_total{model="m"} 0`)
}
