package protocol

// The static pods.
const (
	APIServerPod         = "kube-apiserver"
	ControllerManagerPod = "kube-controller-manager"
	SchedulerPod         = "kube-scheduler"
	EtcdPod              = "etcd"
)
