package page

import "regexp"

// plainAddress has no character that could end an attribute or start a reference in it. See twiceSafe.
var plainAddress = regexp.MustCompile(`^https?://\w[\w.:/?#=%~@+,-]*$`)

// Linkable reports whether a waiver's ticket is an address that a browser can open. Any other is shown as text.
func (w Waived) Linkable() bool { return plainAddress.MatchString(w.Link) }
