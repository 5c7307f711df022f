package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// maxPorts bounds the series of drops. Whoever can listen on a node chooses their ports.
const maxPorts = 50

type droppedKey struct{ group, port string }

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("commatrix_"+name, help, labels, nil)
}

var (
	nodeMetrics = map[standing]*prometheus.Desc{
		holds:        metric("verified_nodes", "Nodes whose kernels and boot files hold the policy's rules.", "group"),
		drifted:      metric("drifted_nodes", "Nodes that have other rules than the policy's.", "group"),
		withoutRules: metric("nodes_without_rules", "Nodes that accept everything.", "group"),
		unchecked:    metric("unchecked_nodes", "Nodes that could not be read.", "group"),
	}
	droppedMetric = metric("needed_packets_dropped",
		"Packets for a real receiver that are in the nodes' records of drops, which last an hour.", "group", "port")
	waitingMetric  = metric("waiting_ports", "Tenants' ports that exceed the ceiling.", "state")
	visitedMetric  = metric("last_verification_timestamp_seconds", "When the nodes were last held against the policy.")
	revisionMetric = metric("policy_revision", "The revision that was applied last.")
	haltedMetric   = metric("rollout_halted", "1 if a rollout has failed, and the controller makes no more.")
)

// collector gives what is known now, so that no series outlives its group or its port.
type collector struct{ *controller }

// Describe leaves the collector unchecked, since it has no series before the first visit.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	known := c.knows()
	if known.visited.IsZero() {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	counts := map[string]map[standing]float64{}
	for _, node := range known.nodes {
		if counts[node.Group] == nil {
			counts[node.Group] = map[standing]float64{}
		}
		counts[node.Group][standingOf(node)]++
	}
	for group, count := range counts {
		for standing, desc := range nodeMetrics {
			gauge(desc, count[standing], group)
		}
	}
	for key, packets := range bounded(known.dropped) {
		gauge(droppedMetric, float64(packets), key.group, key.port)
	}
	waiting := map[bool]float64{}
	for _, port := range known.waiting {
		waiting[port.NotEnforceable]++
	}
	gauge(waitingMetric, waiting[false], "closed")
	gauge(waitingMetric, waiting[true], "not_enforceable")
	gauge(visitedMetric, float64(known.visited.Unix()))
	gauge(revisionMetric, float64(known.revision))
	gauge(haltedMetric, map[bool]float64{true: 1}[known.halted])
}

// bounded keeps the ports that lost most, and adds up the others of each group as "other".
func bounded(dropped map[droppedKey]uint64) map[droppedKey]uint64 {
	kept := map[droppedKey]uint64{}
	for i, key := range slices.SortedFunc(maps.Keys(dropped), func(a, b droppedKey) int {
		return cmp.Or(cmp.Compare(dropped[b], dropped[a]), cmp.Compare(a.group, b.group), cmp.Compare(a.port, b.port))
	}) {
		packets := dropped[key]
		if i >= maxPorts {
			key.port = "other"
		}
		kept[key] += packets
	}
	return kept
}
