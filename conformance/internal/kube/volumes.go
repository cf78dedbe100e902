package kube

import (
	"os"
	"path/filepath"
	"sync"
)

const className = "standard"

func storageClass() object {
	return object{
		"metadata":             object{"name": className, "annotations": object{"storageclass.kubernetes.io/is-default-class": "true"}},
		"provisioner":          "test/directories",
		"allowVolumeExpansion": true,
	}
}

type claim struct {
	Metadata Metadata
	Spec     struct {
		AccessModes      []string
		StorageClassName string
		VolumeName       string
		Resources        struct{ Requests object }
	}
}

func volumeDir(volume string) string { return filepath.Join("/run/volumes", volume) }

// provisioner gives each claim a directory that every node can mount, as if it were a disk on the network.
type provisioner struct {
	api    *api
	claims func() []claim
	served map[string]bool
	held   sync.Map // the claims, as namespace/name, that a test keeps waiting
}

func newProvisioner(a *api) *provisioner {
	return &provisioner{api: a, claims: watch[claim](a, "persistentvolumeclaims"), served: map[string]bool{}}
}

func (p *provisioner) provision() error {
	for _, c := range p.claims() {
		name := "pvc-" + c.Metadata.UID
		_, held := p.held.Load(c.Metadata.Namespace + "/" + c.Metadata.Name)
		if held || p.served[name] || c.Spec.VolumeName != "" || c.Spec.StorageClassName != className {
			continue
		}
		// A new ext4 disk belongs to root and is not empty. A pod can write to it only through its fsGroup.
		if err := os.MkdirAll(filepath.Join(volumeDir(name), "lost+found"), 0o755); err != nil {
			return err
		}
		anyNode := object{"matchExpressions": []object{{"key": "kubernetes.io/hostname", "operator": "Exists"}}}
		err := p.api.create("persistentvolumes", object{
			"metadata": object{"name": name},
			"spec": object{
				"storageClassName": className,
				"accessModes":      c.Spec.AccessModes,
				"capacity":         c.Spec.Resources.Requests,
				"claimRef":         object{"namespace": c.Metadata.Namespace, "name": c.Metadata.Name, "uid": c.Metadata.UID},
				"local":            object{"path": volumeDir(name)},
				"nodeAffinity":     object{"required": object{"nodeSelectorTerms": []object{anyNode}}},
			},
		})
		if err != nil {
			return err
		}
		p.served[name] = true
	}
	return nil
}
