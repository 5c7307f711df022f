package target

import (
	"cmp"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Comment fits text to a vendor's field of at most limit bytes. It keeps ASCII letters and the characters of also, and
// makes one space of each run of others.
func Comment(text, also string, limit int) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		return !letter && (r <= ' ' || r > '~' || !strings.ContainsRune(also, r))
	}), " ")
	return strings.TrimSpace(text[:min(len(text), limit)])
}

// Owners names who serves some rows, as in "etcd, kubelet". It is text from a cluster, to be passed through Comment.
func Owners(rows []matrix.Flow) string {
	var names []string
	named := map[string]bool{"": true}
	for _, row := range rows {
		owner := row.Owner()
		if name := cmp.Or(owner.Service, owner.Pod, owner.Container); !named[name] {
			names, named[name] = append(names, name), true
		}
	}
	return strings.Join(names, ", ")
}
