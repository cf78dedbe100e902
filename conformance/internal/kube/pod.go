package kube

// Pod is what the tests need of a pod. The zero Pod is one that does not exist.
type Pod struct {
	Metadata Metadata
	Spec     struct {
		NodeName   string
		Containers []struct {
			Ports []struct {
				Name          string
				ContainerPort int
			}
		}
	}
	Status struct {
		Phase, PodIP      string
		Conditions        []struct{ Type, Status string }
		ContainerStatuses []struct{ RestartCount int }
	}
}

// Exists reports whether the API server has the pod.
func (p Pod) Exists() bool { return p.Metadata.UID != "" }

// UID tells a pod from an earlier one of the same name.
func (p Pod) UID() string { return p.Metadata.UID }

// IP is empty until the pod has started.
func (p Pod) IP() string { return p.Status.PodIP }

// Ready reports whether the pod is ready and is not being deleted.
func (p Pod) Ready() bool {
	for _, condition := range p.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status == "True" && p.Metadata.DeletionTimestamp == ""
		}
	}
	return false
}

// Restarts counts the restarts of all its containers.
func (p Pod) Restarts() (n int) {
	for _, container := range p.Status.ContainerStatuses {
		n += container.RestartCount
	}
	return n
}
