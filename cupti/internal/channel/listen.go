package channel

import (
	"os"

	"github.com/warpsight/warpsight/internal/handoff"
)

// An Address is what a process needs to announce itself.
type Address = handoff.Address

// Listen creates the channel of a run.
func Listen() (*os.File, Address, error) { return handoff.Listen() }
