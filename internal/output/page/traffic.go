package page

import (
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Outside is the group of a Talk that leaves the cluster.
const Outside = "outside"

func (u *Usage) owns(to matrix.Flow) bool {
	return u != nil && to.Group != Outside && (to.Protocol == matrix.TCP || to.Protocol == matrix.UDP) &&
		slices.Contains(u.OwnPorts, to.Ports.Min)
}

// apart tells the cluster's traffic from our own.
func (u *Usage) apart() (clusters, ours []Talk) {
	if u == nil {
		return nil, nil
	}
	for _, talk := range u.Talks {
		if u.owns(talk.To) {
			ours = append(ours, talk)
		} else {
			clusters = append(clusters, talk)
		}
	}
	return clusters, ours
}

// OwnTraffic lists the ports to which our own probes were seen to go.
func (v *view) OwnTraffic() string {
	_, ours := v.Usage.apart()
	var ports []string
	for _, talk := range ours {
		ports = append(ports, talk.To.String())
	}
	return strings.Join(distinct(ports), ", ")
}
