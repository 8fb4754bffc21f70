package cupti

import (
	"encoding/json"
	"fmt"

	"github.com/warpsight/warpsight/signals"
)

// A Plan tells a collector what [Prepare] arranged. It can be passed on as JSON, and is otherwise
// opaque. It holds a secret, so it does not belong on a command line. Under a nil Plan the
// collector is off.
type Plan []byte

// plan is what a Plan encodes.
type plan struct {
	Token       string
	State       signals.State // until a process arrives
	Reason      string
	Record      string
	RecordLimit int64
}

func (p plan) encode() Plan {
	encoded, _ := json.Marshal(p) // strings and numbers cannot fail
	return encoded
}

func (encoded Plan) decode() (p plan, err error) {
	if encoded == nil {
		return plan{State: signals.Off, Reason: "needs `warpsight run` in front of the command"}, nil
	}
	if err := json.Unmarshal(encoded, &p); err != nil {
		return p, fmt.Errorf("the plan did not come from Prepare: %w", err)
	}
	return p, nil
}
