package cli

import (
	"fmt"
	"strings"

	"crucible/store"
)

// verifyChain is crucible audit --verify, for one session.
func (c call) verifyChain(project store.Project, id string) error {
	chain, err := project.Verify(id, strings.ToLower(strings.TrimSpace(c.expect)))
	if err != nil {
		return fmt.Errorf("session %s cannot be verified: %w", id, err)
	}
	if chain.Unchained < chain.Lines {
		fmt.Printf("Session %s: the chain holds up to line %d, whose hash is %s.\n", id, chain.Lines, chain.Head)
	} else {
		fmt.Printf("Session %s has no chain.\n", id)
	}
	if chain.Unchained > 0 {
		fmt.Printf("  Lines 1 to %d are of the first format and unchained, so a change in them would not show.\n", chain.Unchained)
	}
	for _, line := range chain.Torn {
		fmt.Printf("  Line %d is torn, as a kill or a full disk leaves it.\n", line)
	}
	if chain.Expected > 0 {
		fmt.Printf("  The expected hash is that of line %d, and %d line(s) were added after it.\n", chain.Expected, chain.Lines-chain.Expected)
	}
	return nil
}
