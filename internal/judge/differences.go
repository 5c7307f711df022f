package judge

import (
	"github.com/commatrix-tests/commatrix-tests/internal/judge/documented"
	"github.com/commatrix-tests/commatrix-tests/pkg/matrix"
)

// Differences returns, group by group, what the document lacks and what it alone has. Undocumented and Unused judge
// these: some are excused or optional.
func (s *Survey) Differences(doc documented.Document) (undocumented, absent matrix.Matrix) {
	var alone []matrix.Flow
	for _, group := range s.populated() {
		own := s.Matrix.For(group.Name)
		ports := map[matrix.Protocol]matrix.PortSet{}
		for _, protocol := range own.Protocols() {
			ports[protocol] = own.Ports(group.Name, protocol)
		}
		undocumented = undocumented.Union(own.Without(s.DocumentedFor(group, doc)))
		for _, flow := range doc.Matrix.For(group.Name, group.Roles...).Without(s.nodePorts()).Flows() {
			if ports[flow.Protocol].Overlaps(flow.Ports) {
				continue
			}
			if _, _, listens := s.listener(flow, group.Nodes); !listens {
				alone = append(alone, flow)
			}
		}
	}
	return undocumented, matrix.New(alone...)
}
