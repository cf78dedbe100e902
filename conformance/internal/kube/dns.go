package kube

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

const serviceDomain = ".svc.cluster.local"

type service struct {
	Metadata Metadata
	Spec     struct{ ClusterIP string }
}

type endpointSlice struct {
	Metadata  Metadata
	Endpoints []struct {
		Addresses  []string
		Hostname   string
		Conditions struct{ Ready bool }
	}
}

// dns serves the A and PTR records of Kubernetes' DNS specification, from the Services and their EndpointSlices.
type dns struct {
	services func() []service
	slices   func() []endpointSlice
	pinned   sync.Map // from a name to the addresses that a test has given it
	lookups  sync.Map // from a name to the number of questions for its address
}

func serveDNS(a *api) (*dns, error) {
	conn, err := net.ListenPacket("udp", nodeIP+":53")
	if err != nil {
		return nil, err
	}
	d := &dns{services: watch[service](a, "services"), slices: watch[endpointSlice](a, "endpointslices")}
	go func() {
		for packet := make([]byte, 4096); ; {
			n, from, err := conn.ReadFrom(packet)
			var query dnsmessage.Message
			if err != nil || query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := d.answer(query).Pack(); err == nil {
				_, _ = conn.WriteTo(reply, from) // The pod may be gone.
			}
		}
	}()
	return d, nil
}

// records returns the addresses of every name.
func (d *dns) records() map[string][]string {
	records, headless := map[string][]string{}, map[string]bool{}
	for _, s := range d.services() {
		name := s.Metadata.Name + "." + s.Metadata.Namespace + serviceDomain
		if headless[name] = s.Spec.ClusterIP == "None"; !headless[name] && s.Spec.ClusterIP != "" {
			records[name] = []string{s.Spec.ClusterIP}
		}
	}
	for _, slice := range d.slices() {
		name := slice.Metadata.Labels["kubernetes.io/service-name"] + "." + slice.Metadata.Namespace + serviceDomain
		for _, endpoint := range slice.Endpoints {
			// With publishNotReadyAddresses, the controller calls every endpoint ready.
			if !headless[name] || !endpoint.Conditions.Ready {
				continue
			}
			records[name] = append(records[name], endpoint.Addresses...)
			if endpoint.Hostname != "" {
				records[endpoint.Hostname+"."+name] = endpoint.Addresses
			}
		}
	}
	for name, addresses := range d.pinned.Range {
		records[name.(string)] = addresses.([]string)
	}
	return records
}

func (d *dns) lookupsOf(name string) int {
	value, _ := d.lookups.Load(name)
	count, _ := value.(int)
	return count
}

func (d *dns) answer(query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	asked := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	if question.Type == dnsmessage.TypeA {
		d.lookups.Store(asked, d.lookupsOf(asked)+1)
	}
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RCode: dnsmessage.RCodeNameError},
		Questions: query.Questions,
	}
	// The name exists, even if the question is for another type of record.
	found := func(kind dnsmessage.Type, body dnsmessage.ResourceBody) {
		reply.RCode = dnsmessage.RCodeSuccess
		if question.Type == kind {
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
			reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: header, Body: body})
		}
	}
	for name, addresses := range d.records() {
		for _, address := range addresses {
			ip := netip.MustParseAddr(address).As4()
			if name == asked {
				found(dnsmessage.TypeA, &dnsmessage.AResource{A: ip})
			}
			// A pod's address leads back to its own name, and not to its Service's.
			reverse := netip.AddrFrom4([4]byte{ip[3], ip[2], ip[1], ip[0]}).String() + ".in-addr.arpa"
			if reverse == asked && strings.Count(strings.TrimSuffix(name, serviceDomain), ".") == 2 {
				found(dnsmessage.TypePTR, &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(name + ".")})
			}
		}
	}
	rand.Shuffle(len(reply.Answers), func(i, j int) { reply.Answers[i], reply.Answers[j] = reply.Answers[j], reply.Answers[i] })
	return reply
}
