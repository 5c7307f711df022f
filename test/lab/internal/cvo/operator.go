// Package cvo is a stand-in for OpenShift's Cluster Version Operator, and for a few ClusterOperators. It turns
// spec.desiredUpdate into the lab's real upgrade.
//
// An accepted update cannot be called off. It runs kubeadm, and then gives the masters' pool and the workers' a new
// osImageURL in turn. The history turns Completed as the workers begin, without waiting for them. The ClusterOperators
// dns, etcd, kube-apiserver and network are Available while one of their pods is Ready, and machine-config is Degraded
// while a pool is.
package cvo

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/poll"
)

const (
	pause = time.Second
	// versionName is the one ClusterVersion.
	versionName = "version"
)

type operator struct {
	api                 openshift.Client
	upgradeControlPlane func(context.Context) error
	// installed is the version that the lab came up with.
	installed string
	// upgrade is the last one that was accepted, or nil.
	upgrade *upgrade
	running sync.WaitGroup
}

// Run is the operator of a cluster that has the given release. upgradeControlPlane takes the control plane, and no
// kubelet, to openshift.NewRelease. Run returns when ctx ends.
func Run(
	ctx context.Context, api openshift.Client, release openshift.Release, upgradeControlPlane func(context.Context) error,
) {
	o := &operator{api: api, upgradeControlPlane: upgradeControlPlane, installed: release.Version}
	poll.Forever(ctx, "version", pause, func(ctx context.Context) error {
		// The operators must show their new versions by the time the history says Completed.
		seen := o.upgrade.look()
		if err := o.syncOperators(ctx, seen); err != nil {
			return err
		}
		return o.syncVersion(ctx, seen)
	})
	o.running.Wait()
}

func (o *operator) syncVersion(ctx context.Context, seen progress) error {
	version, err := o.api.Versions.Get(ctx, versionName)
	if err != nil {
		return err
	}
	if len(version.Status.History) == 0 {
		return errors.New("somebody has removed the ClusterVersion's history")
	}
	status := versionStatus(version, seen)
	if !equality.Semantic.DeepEqual(status, version.Status) {
		if err := o.api.Versions.SetStatus(ctx, versionName, status); err != nil {
			return err
		}
	}
	// Work follows the history, so it begins even if the reply to the write above was lost.
	if latest := status.History[0]; latest.State == configv1.PartialUpdate && o.upgrade == nil {
		log.Printf("version: upgrading to %s", latest.Image)
		o.upgrade = &upgrade{}
		o.running.Go(func() { o.upgrade.run(ctx, o.api, o.upgradeControlPlane) })
	}
	return nil
}

func versionStatus(version configv1.ClusterVersion, seen progress) configv1.ClusterVersionStatus {
	status := *version.Status.DeepCopy()
	answer := decide(version.Spec.DesiredUpdate, status.Desired)
	// The real operator observes a generation only once it has that generation's release.
	if answer.refusal == nil || answer.refusal.Type != releaseAccepted {
		status.ObservedGeneration = version.Generation
	}
	latest := &status.History[0]
	switch partial := latest.State == configv1.PartialUpdate; {
	case answer.accepted != nil:
		if partial {
			latest.CompletionTime = new(metav1.Now())
		}
		status.Desired = configv1.Release{Version: answer.accepted.Version, Image: answer.accepted.Image}
		status.History = slices.Insert(status.History, 0, configv1.UpdateHistory{
			State: configv1.PartialUpdate, StartedTime: metav1.Now(),
			Version: status.Desired.Version, Image: status.Desired.Image, Verified: answer.accepted.Signed,
		})
	case partial && seen.stage == stageDone:
		latest.State, latest.CompletionTime = configv1.CompletedUpdate, new(metav1.Now())
	}
	status.AvailableUpdates = availableUpdates(status.Desired)
	status.Conditions = stamped(status.Conditions, versionConditions(status, answer, seen))
	return status
}

func versionConditions(status configv1.ClusterVersionStatus, answer decision, seen progress) conditions {
	target := status.Desired
	applied := target.Version
	if i := slices.IndexFunc(status.History, func(h configv1.UpdateHistory) bool {
		return h.State == configv1.CompletedUpdate
	}); i >= 0 {
		applied = status.History[i].Version
	}
	progressing := condition(configv1.OperatorProgressing, false, "", "Cluster version is "+target.Version)
	if status.History[0].State == configv1.PartialUpdate {
		progressing = condition(configv1.OperatorProgressing, true, "",
			fmt.Sprintf("Working towards %s: waiting on %s", target.Version, seen.stage))
	}
	failed := condition(failing, false, "", "")
	if seen.failure != nil {
		failed = condition(failing, true, "UpdatePayloadFailed", seen.failure.Error())
	}
	all := conditions{
		condition(configv1.RetrievedUpdates, true, "", ""),
		condition(configv1.OperatorAvailable, true, "", "Done applying "+applied),
		failed, progressing,
	}
	if answer.refusal != nil {
		all = append(all, *answer.refusal)
	}
	if answer.refusal == nil || answer.refusal.Type != releaseAccepted {
		all = append(all, condition(releaseAccepted, true, "PayloadLoaded",
			fmt.Sprintf("Payload loaded version=%q image=%q", target.Version, target.Image)))
	}
	return all
}
