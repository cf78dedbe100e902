package kube

import (
	"fmt"
	"slices"
	"strings"
)

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

// matches is true of all labels for a selector that is nil or empty.
func (s *selector) matches(labels map[string]string) bool {
	if s == nil {
		return true
	}
	for key, want := range s.MatchLabels {
		if value, has := labels[key]; !has || value != want {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, has := labels[e.Key]
		in := has && slices.Contains(e.Values, value)
		if !map[string]bool{"In": in, "NotIn": !in, "Exists": has, "DoesNotExist": !has}[e.Operator] {
			return false
		}
	}
	return true
}

type policyPeer struct {
	PodSelector, NamespaceSelector *selector
	IPBlock                        *struct {
		CIDR   string
		Except []string
	}
}

type policyPort struct {
	Protocol string
	Port     any // a number, a name or nil
	EndPort  int
}

type policy struct {
	Metadata Metadata
	Spec     struct {
		PodSelector *selector
		PolicyTypes []string
		Ingress     []struct {
			From  []policyPeer
			Ports []policyPort
		}
	}
}

type namespace struct{ Metadata Metadata }

// firewall enforces the ingress rules of NetworkPolicies with nftables. All traffic between pods is routed through the
// nodes' network, after kube-proxy has chosen a Service's pod. As on any cluster, the nodes themselves may reach every pod.
type firewall struct {
	policies   func() []policy
	pods       func() []Pod
	namespaces func() []namespace
	loaded     string
}

func newFirewall(a *api) *firewall {
	return &firewall{policies: watch[policy](a, "networkpolicies"), pods: watch[Pod](a, "pods"), namespaces: watch[namespace](a, "namespaces")}
}

func (f *firewall) enforce() error {
	pods := slices.DeleteFunc(f.pods(), func(p Pod) bool { return p.IP() == "" })
	var accepts, drops string
	for _, p := range f.policies() {
		for _, pod := range pods {
			if pod.Metadata.Namespace != p.Metadata.Namespace || !p.Spec.PodSelector.matches(pod.Metadata.Labels) ||
				!slices.Contains(p.Spec.PolicyTypes, "Ingress") {
				continue
			}
			drops += fmt.Sprintf("ip daddr %s drop\n", pod.IP())
			for _, rule := range p.Spec.Ingress {
				for _, source := range f.sources(rule.From, p.Metadata.Namespace, pods) {
					for _, port := range ports(rule.Ports, pod) {
						accepts += fmt.Sprintf("ip daddr %s %s %s accept\n", pod.IP(), source, port)
					}
				}
			}
		}
	}
	rules := "table ip policies\nflush table ip policies\ntable ip policies {\nchain forward {\ntype filter hook forward priority 0\n" +
		"ct state established,related accept\n" + accepts + drops + "}\n}\n"
	if rules == f.loaded {
		return nil
	}
	if _, err := run("/", nil, rules, "nft", "--file", "-"); err != nil {
		return err
	}
	f.loaded = rules
	return nil
}

// sources returns a match for each source that a rule of a policy in the namespace home allows.
func (f *firewall) sources(peers []policyPeer, home string, pods []Pod) (matches []string) {
	if len(peers) == 0 {
		return []string{""}
	}
	for _, peer := range peers {
		if block := peer.IPBlock; block != nil {
			matches = append(matches, "ip saddr "+strings.Join(append([]string{block.CIDR}, block.Except...), " ip saddr != "))
			continue
		}
		chosen := map[string]bool{home: true}
		if peer.NamespaceSelector != nil {
			for _, n := range f.namespaces() {
				chosen[n.Metadata.Name] = peer.NamespaceSelector.matches(n.Metadata.Labels)
			}
		}
		for _, pod := range pods {
			if chosen[pod.Metadata.Namespace] && peer.PodSelector.matches(pod.Metadata.Labels) {
				matches = append(matches, "ip saddr "+pod.IP())
			}
		}
	}
	return matches
}

// ports returns a match for each of a rule's ports that the pod has.
func ports(allowed []policyPort, pod Pod) (matches []string) {
	if len(allowed) == 0 {
		return []string{""}
	}
	for _, p := range allowed {
		add := func(first, last int) {
			matches = append(matches, fmt.Sprintf("%[1]s dport >= %[2]d %[1]s dport <= %[3]d", strings.ToLower(p.Protocol), first, last))
		}
		switch port := p.Port.(type) {
		case nil:
			add(0, 65535)
		case float64:
			add(int(port), max(int(port), p.EndPort))
		case string:
			for _, container := range pod.Spec.Containers {
				for _, named := range container.Ports {
					if named.Name == port {
						add(named.ContainerPort, named.ContainerPort)
					}
				}
			}
		}
	}
	return matches
}
