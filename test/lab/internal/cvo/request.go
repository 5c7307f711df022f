package cvo

import (
	"fmt"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

// The conditions of a ClusterVersion that its API has no constants for.
const (
	releaseAccepted configv1.ClusterStatusConditionType = "ReleaseAccepted"
	invalid         configv1.ClusterStatusConditionType = "Invalid"
	failing         configv1.ClusterStatusConditionType = "Failing"
)

// decision is the answer to spec.desiredUpdate. At most one of its fields is set, and none if there is nothing to do.
type decision struct {
	accepted *openshift.Release
	// refusal is the condition that says why not.
	refusal *configv1.ClusterOperatorStatusCondition
}

func availableUpdates(current configv1.Release) []configv1.Release {
	if current.Version != openshift.OldRelease.Version {
		return nil
	}
	return []configv1.Release{{Version: openshift.NewRelease.Version, Image: openshift.NewRelease.Image}}
}

func decide(update *configv1.Update, current configv1.Release) decision {
	if update == nil || update.Image == current.Image {
		return decision{}
	}
	image := update.Image
	if image == "" {
		if update.Version == current.Version {
			return decision{}
		}
		for _, available := range availableUpdates(current) {
			if available.Version == update.Version {
				image = available.Image
			}
		}
	}
	if image == "" {
		return decision{refusal: new(condition(invalid, true, "InvalidClusterVersion", fmt.Sprintf(
			"The cluster version is invalid: spec.desiredUpdate.version: Invalid value: %q: when image is empty the update "+
				"must be a previous version or an available update", update.Version)))}
	}

	refuse := func(reason, step, cause string) decision {
		return decision{refusal: new(condition(releaseAccepted, false, reason,
			fmt.Sprintf("%s failed version=%q image=%q failure=%s", step, update.Version, image, cause)))}
	}
	for _, release := range []openshift.Release{openshift.NewRelease, openshift.UnsignedRelease} {
		switch {
		case release.Image != image:
		case !release.Signed && !update.Force:
			return refuse("RetrievePayload", "Retrieving payload",
				"The update cannot be verified: release images that are not accessed via digest cannot be verified")
		case update.Version != "" && update.Version != release.Version:
			return refuse("VerifyPayloadVersion", "Verifying payload", fmt.Sprintf(
				"release image version %s does not match the expected upstream version %s", release.Version, update.Version))
		default:
			return decision{accepted: &release}
		}
	}
	return refuse("RetrievePayload", "Retrieving payload",
		"Unable to download and prepare the update: the lab has no such release image")
}
