package cluster

import (
	"encoding/json"
	"errors"
	"strings"

	configv1 "github.com/openshift/api/config/v1"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	operatorv1 "github.com/openshift/api/operator/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/commatrix-tests/commatrix-tests/internal/dump"
)

// kind is a kind of object that bears on node ports: where the API serves it, and what is learnt from it.
type kind struct {
	group, version, name, resource string
	reader                         reader
	// namespace and object name the only object that matters. Without them, all do.
	namespace, object string
	access            access
	// without says, of an optional kind, what may be missing when it cannot be read.
	without string
	// words spare parsing most objects of a dump: one that has none of them tells nothing.
	words []string
}

// access says how a live cluster is asked for a kind.
type access int

const (
	// ifServed kinds are asked for where their group is served.
	ifServed access = iota
	always
	// apart kinds are asked for by what other answers say.
	apart
	never
)

var (
	podKind = &kind{
		version: "v1", name: "Pod", resource: "pods", reader: reads(podFact), access: always,
		words: []string{"hostNetwork", "hostPort"},
	}
	serviceKind = &kind{version: "v1", name: "Service", resource: "services", reader: reads(serviceFact), access: always}
	sliceKind   = &kind{
		group: discoveryv1.GroupName, version: "v1", name: "EndpointSlice", resource: "endpointslices",
		reader: reads(sliceFact), access: always,
	}
	poolKind = &kind{
		group: mcfgv1.GroupName, version: "v1", name: "MachineConfigPool", resource: "machineconfigpools",
		reader: reads(poolFact),
	}
	machineConfigKind = &kind{
		group: mcfgv1.GroupName, version: "v1", name: "MachineConfig", resource: "machineconfigs",
		reader: reads(machineConfigFact), access: apart, without: "UDP 123 is missing if chronyd serves time",
	}
	microShiftKind = &kind{
		version: "v1", name: "ConfigMap", resource: "configmaps", namespace: "kube-public", object: microShiftVersion,
		reader: reads(microShiftFact), access: apart, words: []string{microShiftVersion},
		without: "the ports of MicroShift's own services may be missing",
	}
	provisioningKind = &kind{
		group: "metal3.io", version: "v1alpha1", name: "Provisioning", resource: "provisionings",
		reader: reads(provisioningFact), without: "UDP 67, 69 and 547 are missing if provisioning is managed",
	}
	bfdProfileKind = &kind{
		group: "metallb.io", version: "v1beta1", name: "BFDProfile", resource: "bfdprofiles",
		reader: reads(bfdProfileFact), without: withoutBFD,
	}
	frrKind = &kind{
		group: "frrk8s.metallb.io", version: "v1beta1", name: "FRRConfiguration", resource: "frrconfigurations",
		reader: reads(frrFact), without: withoutBFD,
	}
)

const (
	withoutBFD       = "UDP 3784, 3785 and 4784 are missing if BFD is in use"
	withoutOperators = "no port is credited to its operator, and an operator's own matrix lacks them"
)

// kinds serves the live API, dumps and typed objects alike, so that the three cannot drift apart.
var kinds = []*kind{
	{version: "v1", name: "Node", resource: "nodes", reader: reads(nodeFact), access: always},
	podKind, serviceKind, sliceKind,
	{
		group: configv1.GroupName, version: "v1", name: "Infrastructure", resource: "infrastructures", object: "cluster",
		reader: reads(infrastructureFact),
	},
	{
		group: configv1.GroupName, version: "v1", name: "ClusterVersion", resource: "clusterversions", object: "version",
		reader: reads(clusterVersionFact),
	},
	{
		group: configv1.GroupName, version: "v1", name: "Network", resource: "networks", object: "cluster",
		reader: reads(networkFact),
	},
	{
		group: operatorv1.GroupName, version: "v1", name: "Network", resource: "networks", object: "cluster",
		reader: reads(networkOperatorFact),
	},
	poolKind, machineConfigKind, microShiftKind, provisioningKind, bfdProfileKind, frrKind,
	{
		group: "operators.coreos.com", version: "v1alpha1", name: "Subscription", resource: "subscriptions",
		reader: reads(subscriptionFact), without: withoutOperators,
	},
	{
		group: "olm.operatorframework.io", version: "v1", name: "ClusterExtension", resource: "clusterextensions",
		reader: reads(extensionFact), without: withoutOperators,
	},
	{
		version: "v1", name: "PersistentVolume", resource: "persistentvolumes", reader: reads(volumeFact), access: always,
		without: "NFSv3 volumes, whose servers call back to the nodes, go unnoticed",
	},
	{group: "operators.coreos.com", name: "ClusterServiceVersion", reader: reads(installationFact), access: never},
	{name: "Endpoints", reader: reads(endpointsFact), access: never},
	{name: "Namespace", reader: reads(namespaceFact), access: never, words: []string{"kube-system"}},
}

// kindOf returns nil for a kind that does not matter. An object with no apiVersion is taken for the first of its name.
func kindOf(apiVersion, name string) *kind {
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group = ""
	}
	for _, k := range kinds {
		if strings.EqualFold(k.name, name) && (strings.EqualFold(k.group, group) || apiVersion == "") {
			return k
		}
	}
	return nil
}

// reader learns from an object in each of the forms that it comes in.
type reader interface {
	typed(runtime.Object) fact
	json([]byte) (fact, error)
	protobuf([]byte) (fact, error)
	// dumped returns a fact even with an error, if part of the object could be read.
	dumped(dump.Object) (fact, error)
}

func reads[T any](learn func(*T) fact) reader { return readerOf[T](learn) }

type readerOf[T any] func(*T) fact

func (learn readerOf[T]) typed(object runtime.Object) fact {
	if o, is := any(object).(*T); is && o != nil {
		return learn(o)
	}
	return nil
}

func (learn readerOf[T]) json(text []byte) (fact, error) {
	var object T
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	return learn(&object), nil
}

func (learn readerOf[T]) protobuf(data []byte) (fact, error) {
	var object T
	message, is := any(&object).(interface{ Unmarshal([]byte) error })
	if !is {
		return nil, errors.New("the answer is in protobuf, which was not asked for")
	}
	if err := message.Unmarshal(data); err != nil {
		return nil, err
	}
	return learn(&object), nil
}

func (learn readerOf[T]) dumped(o dump.Object) (fact, error) {
	var object T
	err := o.Decode(&object)
	if problem, _ := errors.AsType[dump.Problem](err); problem.Broken {
		return nil, err
	}
	return learn(&object), err
}
