// Package v1alpha1 is the API of the FirewallPolicy, which holds all that an administrator has decided about the
// firewall on a cluster's nodes. "make generate" makes its CRD.
//
// +kubebuilder:object:generate=true
// +groupName=commatrix.openshift.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names of the API, and that of its one object.
const (
	GroupName = "commatrix.openshift.io"
	Kind      = "FirewallPolicy"
	Resource  = "firewallpolicies"
	Name      = "cluster"
)

// GroupVersion is this API.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &FirewallPolicy{}, &FirewallPolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
