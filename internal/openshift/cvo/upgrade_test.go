package cvo

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"github.com/openshift/client-go/config/clientset/versioned/fake"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

const patience = 20 * time.Minute

var (
	old    = configv1.Release{Version: "4.20.0", Image: "example.test/release@sha256:20"}
	next   = configv1.Release{Version: "4.21.0", Image: "example.test/release@sha256:21"}
	risky  = configv1.Release{Version: "4.21.1", Image: "example.test/release@sha256:211"}
	target = Target{Version: next.Version, Image: next.Image}

	available = holds(configv1.OperatorAvailable, "")
)

func holds(kind configv1.ClusterStatusConditionType, message string) configv1.ClusterOperatorStatusCondition {
	return configv1.ClusterOperatorStatusCondition{Type: kind, Status: configv1.ConditionTrue, Message: message}
}

func at(v *configv1.ClusterVersion, release configv1.Release, state configv1.UpdateState) {
	v.Status.Desired = release
	v.Status.History = []configv1.UpdateHistory{{State: state, Version: release.Version, Image: release.Image}}
}

// script makes ClusterVersion what it is some time after the start, or returns that the API server is away.
type script func(v *configv1.ClusterVersion, after time.Duration) (away bool)

// mock returns an Operator on a mock of the API. The cluster once had a forced upgrade to the release that it runs.
func mock(play script) (*Operator, *fake.Clientset) {
	version := &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: versionName, Generation: 2}}
	version.Spec.DesiredUpdate = &configv1.Update{Version: old.Version, Force: true}
	version.Status = configv1.ClusterVersionStatus{
		ObservedGeneration: 2, AvailableUpdates: []configv1.Release{next}, Conditions: conditions{available},
		ConditionalUpdates: []configv1.ConditionalUpdate{{Release: risky}},
	}
	at(version, old, configv1.CompletedUpdate)
	api, start := fake.NewSimpleClientset(version), time.Now()
	api.PrependReactor("get", "clusterversions", func(clienttesting.Action) (bool, runtime.Object, error) {
		v := stored(api)
		if play != nil && play(v, time.Since(start)) {
			return true, nil, errors.New("connection refused")
		}
		return true, v, nil
	})
	return &Operator{api: api.ConfigV1(), stallAfter: patience}, api
}

func stored(api *fake.Clientset) *configv1.ClusterVersion {
	object, _ := api.Tracker().Get(configv1.GroupVersion.WithResource("clusterversions"), "", versionName)
	return object.(*configv1.ClusterVersion)
}

// refusing does as the real operator, which does not observe the generation of a request that it refuses.
func refusing(v *configv1.ClusterVersion, image string) {
	v.Status.ObservedGeneration--
	v.Status.Conditions = append(v.Status.Conditions, configv1.ClusterOperatorStatusCondition{
		Type: releaseAccepted, Status: configv1.ConditionFalse, Reason: "RetrievePayload",
		Message: `image="` + image + `" cannot be verified`,
	})
}

func TestUpgrade(t *testing.T) {
	const minute = time.Minute
	// sound is accepted after a minute, and complete after an hour, with a failure and an outage on the way.
	sound := func(v *configv1.ClusterVersion, after time.Duration) bool {
		if after >= time.Hour {
			at(v, next, configv1.CompletedUpdate)
		} else if after >= minute {
			at(v, next, configv1.PartialUpdate)
			v.Status.Conditions = append(v.Status.Conditions, holds(failing, "etcd is degraded"))
		}
		return after > 5*minute && after < 50*minute
	}
	cases := map[string]struct {
		play      script
		want      string
		took      time.Duration
		retracted bool
	}{
		"a sound one": {play: sound, took: time.Hour},
		"a refusal that passes": {took: time.Hour, play: func(v *configv1.ClusterVersion, after time.Duration) bool {
			if after < minute {
				refusing(v, next.Image)
			}
			return sound(v, after)
		}},
		"a refusal that stands": {
			play: func(v *configv1.ClusterVersion, after time.Duration) bool {
				if after%(2*pollInterval) == 0 { // in between, it is trying again
					refusing(v, next.Image)
				}
				return false
			},
			want: "cannot be verified)\n--upgrade-force", took: patience / refusedShare, retracted: true,
		},
		"an older request's refusal": {play: func(v *configv1.ClusterVersion, _ time.Duration) bool {
			refusing(v, risky.Image)
			return false
		}, want: "has not accepted", took: patience, retracted: true},
		"the history is still the old release's": {play: func(v *configv1.ClusterVersion, _ time.Duration) bool {
			v.Status.Desired = next
			return false
		}, want: "its history is not Completed", took: upgradeTimeout},
		"complete, but failing": {play: func(v *configv1.ClusterVersion, _ time.Duration) bool {
			at(v, next, configv1.CompletedUpdate)
			v.Status.Conditions = append(v.Status.Conditions, holds(failing, "dns is down"))
			return false
		}, want: "dns is down", took: patience},
		"somebody asks for another release": {play: func(v *configv1.ClusterVersion, after time.Duration) bool {
			if after >= 2*minute {
				v.Spec.DesiredUpdate.Image = risky.Image
			}
			return sound(v, after)
		}, want: "somebody has changed", took: 2 * minute},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o, api := mock(c.play)
				start := time.Now()
				err := o.Upgrade(t.Context(), target)
				if took := time.Since(start); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) ||
					took < c.took || took > c.took+pollInterval {
					t.Errorf("ended after %s with %v, want %q after %s", took, err, c.want, c.took)
				}
				want := configv1.Update{Version: next.Version, Image: next.Image} // and not by force
				if c.retracted {
					want = configv1.Update{Version: old.Version, Force: true}
				}
				if got := stored(api).Spec.DesiredUpdate; fmt.Sprint(*got) != fmt.Sprint(want) {
					t.Errorf("desiredUpdate is %+v, want %+v", got, want)
				}
			})
		})
	}
}

func TestResolve(t *testing.T) {
	const others = `: "oc adm upgrade" lists the releases that it can go to`
	for asked, want := range map[Target]string{
		{Version: "4.21.0"}:                        "4.21.0 (" + next.Image + ") of 4.21.0",
		{Image: next.Image}:                        "4.21.0 (" + next.Image + ") of 4.21.0",
		{Version: "4.21.1", Force: true}:           "4.21.1 (" + risky.Image + ") of 4.21.1",
		{Image: "example.test:5000/r:4.22.0-ec.1"}: "example.test:5000/r:4.22.0-ec.1 of 4.22",
		{Image: "example.test:5000/r@sha256:abc"}:  "example.test:5000/r@sha256:abc of ",
		{Version: "4.21.1"}: `4.21.1 is not among the cluster's recommended updates ["4.21.0"]: name its image with ` +
			"--upgrade-to-image",
		{Version: "4.20.0"}: "the cluster already runs 4.20.0" + others,
		{Image: old.Image}:  "the cluster already runs " + old.Image + others,
	} {
		o, _ := mock(nil)
		resolved, err := o.Resolve(t.Context(), asked)
		got := resolved.String() + " of " + resolved.Release()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%+v gave %q, want %q", asked, got, want)
		}
	}
	o, _ := mock(func(v *configv1.ClusterVersion, _ time.Duration) bool {
		at(v, risky, configv1.PartialUpdate)
		return false
	})
	if _, err := o.Resolve(t.Context(), target); !strings.Contains(fmt.Sprint(err), "still on its way to 4.21.1") {
		t.Errorf("in an upgrade: %v", err)
	}
}
