package cvo

import (
	"fmt"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

func installed() configv1.ClusterVersion {
	old := openshift.OldRelease
	return configv1.ClusterVersion{Status: configv1.ClusterVersionStatus{
		Desired: configv1.Release{Version: old.Version, Image: old.Image},
		History: []configv1.UpdateHistory{{State: configv1.CompletedUpdate, Version: old.Version, Image: old.Image}},
	}}
}

// describe gives the desired version, the history and every condition as one text.
func describe(status configv1.ClusterVersionStatus) string {
	text := "desired " + status.Desired.Version
	for _, entry := range status.History {
		text += fmt.Sprintf(", %s %s", entry.State, entry.Version)
	}
	for _, c := range status.Conditions {
		text += fmt.Sprintf("; %s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message)
	}
	return text
}

func TestAnUpdateIsAcceptedAndCompletesWithTheMasters(t *testing.T) {
	for _, update := range []configv1.Update{
		{Version: "4.21.0"}, {Image: openshift.NewRelease.Image}, {Image: "localhost/release:4.21.0-ci", Force: true},
	} {
		version := installed()
		version.Generation, version.Spec.DesiredUpdate = 2, &update
		for _, now := range []stage{stageNone, stageControlPlane, stageMasters, stageDone, stageDone} {
			version.Status = versionStatus(version, progress{stage: now})
			state, progressing := "Partial", "Progressing=True"
			if now == stageDone {
				state, progressing = "Completed", "Progressing=False"
			}
			got := describe(version.Status)
			if !strings.HasPrefix(got, "desired 4.21.0, "+state+" 4.21.0, Completed 4.20.0;") ||
				!strings.Contains(got, progressing) || version.Status.ObservedGeneration != 2 {
				t.Errorf("%+v at stage %d: %s", update, now, got)
			}
		}
	}
}

func TestARefusalChangesNothingAndGoesWithTheRequest(t *testing.T) {
	for want, update := range map[string]configv1.Update{
		`ReleaseAccepted=False RetrievePayload: Retrieving payload failed version="" image="localhost/release:4.21.0-ci" ` +
			"failure=The update cannot be verified": {Image: "localhost/release:4.21.0-ci"},
		"failure=Unable to download":                 {Image: "localhost/other:1", Force: true},
		"ReleaseAccepted=False VerifyPayloadVersion": {Image: openshift.NewRelease.Image, Version: "4.22.0"},
		"Invalid=True": {Version: "4.22.0"},
	} {
		version := installed()
		atRest := describe(versionStatus(version, progress{}))
		version.Spec.DesiredUpdate = &update
		version.Status = versionStatus(version, progress{})
		got := describe(version.Status)
		if !strings.HasPrefix(got, "desired 4.20.0, Completed 4.20.0;") || !strings.Contains(got, want) {
			t.Errorf("%+v: %s\nwant %s", update, got, want)
		}
		version.Spec.DesiredUpdate = nil
		if got := describe(versionStatus(version, progress{})); got != atRest {
			t.Errorf("%+v, once cleared: %s\nwant %s", update, got, atRest)
		}
	}
}
