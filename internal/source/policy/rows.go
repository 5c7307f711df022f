package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/commatrix-tests/commatrix-tests/pkg/api/v1alpha1"
	"github.com/commatrix-tests/commatrix-tests/pkg/derive"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Entries is a file of custom entries. Its rows take the place of those that a file of the same name brought.
type Entries struct {
	Name string
	Rows matrix.Matrix
	// Partial marks a file that a command has written, with only what that found new. It replaces only its own ports.
	Partial bool
}

// replaces reports whether the files leave no place for a stored row.
func (a Asked) replaces(stated v1alpha1.Row) bool {
	old, _, _ := parseRow(stated)
	return slices.ContainsFunc(a.Entries, func(e Entries) bool {
		if stated.File == e.Name && !e.Partial {
			return true
		}
		rows := e.Rows.For(old.Group).Rows()
		rows = slices.DeleteFunc(rows, func(f matrix.Flow) bool { return f.Protocol != old.Protocol || f.Ports != old.Ports })
		// An allow for anyone would come before the new deny, and void it.
		forAnyone := !old.Denied && old.Interfaces.All() && old.Enforced() == matrix.Sources{}
		if forAnyone && a.Spec == nil && slices.ContainsFunc(rows, matrix.Flow.DeniesTheRest) {
			return true
		}
		// A further source for a port leaves those that it had.
		return stated.File == e.Name && slices.ContainsFunc(rows, func(f matrix.Flow) bool {
			return forAnyone || f.DeniesTheRest() && len(rows) == 1 || !f.Denied && f.Enforced() == matrix.Sources{}
		})
	})
}

func denies(row v1alpha1.Row) bool { return row.Action == string(matrix.Deny) }

// RowsOf returns a matrix's Ingress rows as those of a policy.
func RowsOf(m matrix.Matrix) (rows []v1alpha1.Row) {
	for _, flow := range m.Rows() {
		row := v1alpha1.Row{
			Action: string(flow.Action()), Protocol: intstr.Parse(string(flow.Protocol)), Group: flow.Group,
			Interfaces: flow.Interfaces.List(),
		}
		if flow.Protocol.HasPorts() {
			row.Port = new(intstr.Parse(flow.Ports.String()))
		}
		if flow.Direction != matrix.Ingress {
			continue
		} else if len(flow.Reasons) == 0 {
			rows = append(rows, row)
		}
		for _, reason := range flow.Reasons {
			row.Sources, row.Owner, row.Optional = reason.Sources.List(), v1alpha1.Owner(reason.Owner), reason.Optional
			rows = append(rows, row)
		}
	}
	return rows
}

// parseRow also returns when a row ends, or zero. An error starts with the field. The row always has one reason.
func parseRow(stated v1alpha1.Row) (row derive.Row, ends time.Time, err error) {
	blame := func(field string, cause error) {
		if cause != nil && err == nil {
			err = fmt.Errorf("%s: %w", field, cause)
		}
	}
	row.Direction, row.Denied = matrix.Ingress, denies(stated)
	row.Group, row.Role = strings.ToLower(stated.Group), strings.ToLower(stated.Role)
	blame("action", oneOf(stated.Action, string(matrix.Allow), string(matrix.Deny)))

	var cause error
	row.Protocol, cause = matrix.ParseProtocol(stated.Protocol.String())
	switch blame("protocol", cause); {
	case row.Protocol.HasPorts() != (stated.Port != nil):
		blame("port", errors.New("TCP, UDP and SCTP need one, and no other protocol takes one"))
	case stated.Port != nil:
		row.Ports, cause = matrix.ParsePortRange(stated.Port.String())
		blame("port", cause)
	case row.Denied && (row.Protocol == matrix.ICMP || row.Protocol == matrix.ICMPv6):
		blame("action", fmt.Errorf("%s cannot be denied, since no network works without it", row.Protocol))
	}

	sources, cause := matrix.ParseSources(strings.Join(stated.Sources, ","))
	if blame("sources", cause); len(stated.Sources) > 0 && sources == (matrix.Sources{}) {
		blame("sources", errors.New("an entry is empty, which would be taken for anyone"))
	}
	row.Reasons = []matrix.Reason{{
		Owner: matrix.Owner(stated.Owner), Sources: sources, Enforced: sources, Optional: stated.Optional,
	}}
	row.Interfaces, cause = matrix.ParseInterfaces(strings.Join(stated.Interfaces, ","))
	if blame("interfaces", cause); len(stated.Interfaces) > 0 && row.Interfaces.All() {
		blame("interfaces", errors.New("an entry is empty, which would be taken for all"))
	}
	if stated.NodeSelector != "" {
		row.Selector, cause = labels.Parse(stated.NodeSelector)
		blame("nodeSelector", cause)
	}
	if day, notADay := time.Parse(time.DateOnly, stated.Expires); notADay == nil {
		ends = day.AddDate(0, 0, 1)
	} else if ends, cause = time.Parse(time.RFC3339, stated.Expires); cause != nil && stated.Expires != "" {
		blame("expires", fmt.Errorf("%q is neither a day such as 2030-01-31 nor a time such as 2030-01-31T18:00:00Z",
			stated.Expires))
	}
	return row, ends, err
}
