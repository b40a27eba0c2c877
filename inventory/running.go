package inventory

import "time"

// Running is an agent's account of the installed system.
type Running struct {
	OS string `json:"os,omitempty"`
	// Kubernetes is the release to which its kubelet has been upgraded. It is empty until the first upgrade.
	Kubernetes string `json:"kubernetes,omitempty"`
	Containerd string `json:"containerd,omitempty"`
	// Kubeadm is the release whose `kubeadm upgrade` has succeeded, which comes first and cannot be undone.
	Kubeadm string `json:"kubeadm,omitempty"`
	// Agent is the SHA-256 of the agent's binary.
	Agent  string `json:"agent,omitempty"`
	BootID string `json:"bootID,omitempty"`
	// EtcdServers is where its API server looks for an etcd that is not stacked.
	EtcdServers  string        `json:"etcdServers,omitempty"`
	Certificates []Certificate `json:"certificates,omitempty"`
	// PullFailures are the images that it could not pull ahead at its last try.
	PullFailures []PullFailure `json:"pullFailures,omitempty"`
	// RestoreError says why a member of etcd has no etcdutl that works, without which it cannot take a snapshot's data.
	RestoreError string         `json:"restoreError,omitempty"`
	Sysexts      RunningSysexts `json:"sysexts,omitzero"`
	// Converges is false of an earlier release's agent, which cannot change its system in place.
	Converges bool `json:"converges,omitempty"`
	// NetworkReverted is true from when the machine gives up on new network settings until it is next changed.
	NetworkReverted bool `json:"networkReverted,omitempty"`
}

// PullFailure is an image that a machine should hold and does not.
type PullFailure struct {
	Image string `json:"image"`
	Error string `json:"error"`
}

// Versions are those that a machine runs.
type Versions struct {
	OS         string `json:"os,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
}

// Certificate is one that the rack depends on.
type Certificate struct {
	Name string `json:"name"`
	// Machine is empty for an authority.
	Machine   string    `json:"machine,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter"`
	// RenewAt is absent if it is never renewed.
	RenewAt time.Time `json:"renewAt,omitzero"`
}

// The certificates that the daemon's renewals leave to others, or take up only late.
const (
	KubeletClientCertificate  = "kubelet client"
	KubeletServingCertificate = "kubelet serving"
	AgentCertificate          = "agent"
)
