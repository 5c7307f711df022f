package matrixfile

import (
	"slices"
	"strings"
	"unicode"

	"github.com/commatrix-tests/commatrix-tests/internal/plaintext"
)

var (
	// entryKeys are the keys of an entry besides the titles of columns.
	entryKeys = map[string]column{
		"description": colDescription, "servicename": colService, "required": colRequired,
	}

	// weightyKeys decide what is open, where and to whom.
	weightyKeys = []string{
		"direction", "protocol", "port", "minPort", "maxPort", "nodeGroup", "nodeRole", "nodePool", "group", "role",
		"pool", "sources", "optional", "since", "until", "action", "interfaces",
	}
)

// normalKey also drops the no-break and zero-width spaces of text that was copied from a web page.
func normalKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.In(r, unicode.White_Space, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

func columnOfKey(key string) (column, bool) {
	key = normalKey(key)
	if c, found := entryKeys[key]; found {
		return c, true
	}
	c, found := columnByTitle[key]
	return c, found
}

// meantKey returns the weighty key of which an unknown one may be a slip.
func meantKey(key string) (string, bool) {
	i := slices.IndexFunc(weightyKeys, func(k string) bool { return isSlip(normalKey(key), normalKey(k)) })
	return weightyKeys[max(i, 0)], i >= 0
}

// isSlip allows one slip of the fingers in a short word, and two in a long one.
func isSlip(typed, meant string) bool {
	if len(meant) < 8 {
		return plaintext.WithinSlips(typed, meant, 1)
	}
	return plaintext.WithinSlips(typed, meant, 2)
}

func isWeighty(key string) bool {
	return slices.ContainsFunc(weightyKeys, func(k string) bool { return normalKey(key) == normalKey(k) })
}

// namesNodes reports whether a key, such as "nodes" or "machineConfigPool", may be meant to say where an entry holds.
func namesNodes(key string) bool {
	return slices.ContainsFunc([]string{"node", "group", "role", "pool"}, func(word string) bool {
		return strings.Contains(normalKey(key), word)
	})
}
