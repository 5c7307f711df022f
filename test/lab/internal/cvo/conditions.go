package cvo

import (
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type conditions = []configv1.ClusterOperatorStatusCondition

func condition(
	kind configv1.ClusterStatusConditionType, holds bool, reason, message string,
) configv1.ClusterOperatorStatusCondition {
	c := configv1.ClusterOperatorStatusCondition{
		Type: kind, Status: configv1.ConditionFalse, Reason: reason, Message: message,
	}
	if holds {
		c.Status = configv1.ConditionTrue
	}
	return c
}

// stamped gives each condition the time at which its status last changed.
func stamped(old, now conditions) conditions {
	for i, c := range now {
		now[i].LastTransitionTime = metav1.Now()
		j := slices.IndexFunc(old, func(o configv1.ClusterOperatorStatusCondition) bool { return o.Type == c.Type })
		if j >= 0 && old[j].Status == c.Status {
			now[i].LastTransitionTime = old[j].LastTransitionTime
		}
	}
	return now
}
