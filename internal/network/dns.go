package network

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// maxQuery is far more than one name and its options need.
	maxQuery = 1 << 10
	// maxDatagram is what every client takes over UDP.
	maxDatagram = 512
)

// ServeDNS answers the queries that arrive on conn, until it is closed.
func (p *Proxy) ServeDNS(conn net.PacketConn) {
	busy := make(chan struct{}, 64)
	for {
		query := make([]byte, maxQuery)
		n, from, err := conn.ReadFrom(query)
		if err != nil {
			return
		}
		busy <- struct{}{}
		go func() {
			defer func() { <-busy }()
			if reply := p.answer(context.Background(), query[:n], maxDatagram); reply != nil {
				_, _ = conn.WriteTo(reply, from) // the client will ask again
			}
		}()
	}
}

// serveDNSStream answers queries over TCP, where a length precedes each message.
func (p *Proxy) serveDNSStream(ctx context.Context, conn net.Conn) {
	for conn.SetDeadline(time.Now().Add(p.patience)) == nil {
		var length uint16
		if binary.Read(conn, binary.BigEndian, &length) != nil || length > maxQuery {
			return
		}
		query := make([]byte, length)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply := p.answer(ctx, query, 1<<16-1)
		if reply == nil {
			return
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}

// answer returns a reply of at most limit bytes, or nil for what is no query. Of the
// query, only the name in lower case and the type ever leave.
func (p *Proxy) answer(ctx context.Context, query []byte, limit int) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	q, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{q},
	}
	records, err := p.records(ctx, strings.TrimSuffix(strings.ToLower(q.Name.String()), "."), q.Type)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		reply.RCode = dnsmessage.RCodeNameError
	} else if err != nil {
		reply.RCode = dnsmessage.RCodeServerFailure
	}
	for _, body := range records {
		head := dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: uint32(nameLifetime.Seconds())}
		reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: head, Body: body})
	}
	packed, err := reply.Pack()
	if err != nil || len(packed) > limit {
		reply.Answers, reply.Truncated = nil, true
		packed, _ = reply.Pack() // nil if even the question cannot be packed
	}
	return packed
}

func (p *Proxy) records(ctx context.Context, name string, kind dnsmessage.Type) ([]dnsmessage.ResourceBody, error) {
	switch {
	case !isName(name):
		return nil, &net.DNSError{IsNotFound: true}
	case kind == dnsmessage.TypeA:
		return p.addressRecords(ctx, name)
	case kind != dnsmessage.TypeSRV && kind != dnsmessage.TypeTXT:
		// IPv6 among them: the proxy picks the family when it dials the name.
		return nil, nil
	case !p.mayLookUp(name):
		return nil, errors.ErrUnsupported
	}
	return serviceRecords(ctx, name, kind)
}

// mayLookUp reports whether name may be told to a name server, and charges for it.
func (p *Proxy) mayLookUp(name string) bool {
	rules := p.opts.Rules()
	return isLocalhost(name) || listedOnAnyPort(rules.Hosts, name) || rules.Mode == Guarded && (p.names.known(name) || p.budget.charge([]string{name}))
}

// addressRecords gives a placeholder for a name that may not be looked up, that only
// the user's proxy knows, or that has no IPv4 address. The connection to it then
// gets the question or the refusal, with its command and its port.
func (p *Proxy) addressRecords(ctx context.Context, name string) (records []dnsmessage.ResourceBody, _ error) {
	var addrs []netip.Addr
	if p.mayLookUp(name) {
		found, err := p.lookup(ctx, name)
		if err != nil && !p.behindProxy(net.JoinHostPort(name, "443")) {
			return nil, err
		}
		addrs = slices.DeleteFunc(slices.Clone(found), netip.Addr.Is6)
	}
	if len(addrs) == 0 {
		addrs = append(addrs, p.names.placeholder(name))
	}
	for _, addr := range addrs[:min(len(addrs), 8)] {
		p.names.gave(addr, name)
		records = append(records, &dnsmessage.AResource{A: addr.As4()})
	}
	return records, nil
}

// serviceRecords looks up the two types by which database drivers find their servers.
func serviceRecords(ctx context.Context, name string, kind dnsmessage.Type) (records []dnsmessage.ResourceBody, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if kind == dnsmessage.TypeTXT {
		texts, err := net.DefaultResolver.LookupTXT(ctx, name+".")
		for _, text := range texts {
			record := new(dnsmessage.TXTResource)
			for part := range slices.Chunk([]byte(text), 255) {
				record.TXT = append(record.TXT, string(part))
			}
			records = append(records, record)
		}
		return records, err
	}
	_, services, err := net.DefaultResolver.LookupSRV(ctx, "", "", name+".")
	for _, s := range services {
		if host, err := dnsmessage.NewName(s.Target); err == nil {
			records = append(records, &dnsmessage.SRVResource{Priority: s.Priority, Weight: s.Weight, Port: s.Port, Target: host})
		}
	}
	return records, err
}
