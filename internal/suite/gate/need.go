package gate

import (
	"context"
	"errors"
	"sync"
)

// Need is something that several specs must have before they can check anything.
type Need struct {
	// Name fits into "3 specs could not run without ...".
	Name string
	// Next is what to do when it has failed, beyond what the cause itself says.
	Next string
}

// The needs.
var (
	NeedTime = Need{
		"more time", `Run again, with a longer --timeout if that ran out. --focus REGEXP runs only some specs.`,
	}
	NeedMatrix = Need{
		"the live matrix", `Mend that, and try this step alone with "commatrix-tests run --suite validation".`,
	}
	NeedDocument = Need{
		"the documented matrix",
		`To start a document, save the live matrix with "oc commatrix generate", review it, and pass it as --documented.`,
	}
	NeedFirewall = Need{
		"the firewall", `Mend that, and try this step alone with "commatrix-tests run --suite firewall".`,
	}
	NeedWorkload = Need{
		"the e2e pods", `Mend that, and try this step alone with "commatrix-tests run --suite e2e --focus 'pods start'".`,
	}
	NeedUpgrade = Need{
		"the upgrade", `The cluster may be partly upgraded: look at "oc get nodes" before you run again.`,
	}
)

// Unmet is the failure of a need. It reads as its cause.
type Unmet struct {
	Need  Need
	Cause error
}

func (u *Unmet) Error() string { return u.Cause.Error() }

func (u *Unmet) Unwrap() error { return u.Cause }

// Failed returns err as an Unmet. A need that failed for lack of another stays that other's failure, so that one cause
// is reported once.
func (n Need) Failed(err error) error {
	if _, earlier := errors.AsType[*Unmet](err); err == nil || earlier {
		return err
	}
	return &Unmet{n, err}
}

var errPanicked = errors.New("what this spec needs panicked in an earlier one: ginkgo.log has the stack")

// once is the value of a need, which is made once.
type once[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (o *once[T]) get(ctx context.Context, need Need, meet func(context.Context) (T, error)) (T, error) {
	o.once.Do(func() {
		o.err = errPanicked
		o.value, o.err = meet(ctx)
	})
	return o.value, need.Failed(o.err)
}
