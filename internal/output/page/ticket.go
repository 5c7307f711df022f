package page

import "net/url"

// Linkable reports whether a waiver's ticket is an address that a browser can open. Any other is shown as text.
func (w Waived) Linkable() bool {
	address, err := url.Parse(w.Link)
	return err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}
