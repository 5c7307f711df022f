package kube_test

import (
	"sync/atomic"
	"testing"
)

func TestAJobThatNamesNoClusterUsesItsOwn(t *testing.T) {
	inPod(t, func(requests *atomic.Int32) {
		if _, err := parse(t, "").Connect(t.Context()); err != nil || requests.Load() != 1 {
			t.Errorf("got %v and %d requests", err, requests.Load())
		}
	})
}
