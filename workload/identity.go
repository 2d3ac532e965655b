// Package workload maps a process to its container, pod and tenant.
package workload

// Identity says what a process is and who pays for it. It is immutable and
// may be shared between goroutines.
type Identity struct {
	PID        int
	Executable string // Base name. Never the arguments, which can hold keys.
	User       string

	ContainerID   string
	ContainerName string
	Namespace     string
	Pod           string
	PodUID        string
	Node          string
	// OwnerKind is the kind of the pod's owner, such as Deployment; Name is
	// then that owner's name. It is empty for a bare pod.
	OwnerKind string
	// Provisional is set while the pod's metadata is still to come.
	Provisional bool

	// Name is the workload as people call it: the pod's owner, the systemd
	// unit, or the script or executable. It is stable across restarts.
	Name string
	// Tenant and Agent are never empty.
	Tenant     string
	Agent      string
	CostCenter string

	// Criticality is the class that rate limits apply to; empty for the default.
	Criticality string
	// GuardPolicy names a policy of the guard's config; empty for the default.
	GuardPolicy string
	// Enforce is set where the workload's metadata asks for cuts.
	Enforce bool
	// TrustContext lets baggage or a header name the tenant and lower a budget.
	TrustContext bool
	// CaptureContent lets prompts, replies and tool data into spans.
	CaptureContent bool

	tracked *tracked // Nil unless a Resolver made this Identity.
}

// Key is the same for a process, its siblings and its successors.
type Key struct{ tenant, namespace, name string }

// Key names the workload, which is what caps and fair shares apply to.
func (id *Identity) Key() Key { return Key{id.Tenant, id.Namespace, id.Name} }

// Current returns the newest Identity of the same process. It differs from id
// when the pod's metadata arrived late or was edited. It is cheap, and still
// works after the process has gone.
func (id *Identity) Current() *Identity {
	if id.tracked == nil {
		return id
	}
	return id.tracked.current()
}

// IsServer reports whether the process has a listening TCP socket. The answer
// is cached, and a "no" is checked again every few seconds.
func (id *Identity) IsServer() bool {
	return id.tracked != nil && id.tracked.isServer()
}
