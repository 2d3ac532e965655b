package probe

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cilium/ebpf/link"

	"github.com/agentopsd/agentopsd/bpf"
	"github.com/agentopsd/agentopsd/probe/sites"
)

// Removing a probe waits for the kernel's grace periods, on a thread of its own.
const maxDetachers = 16

// attachment is the probes on one file in one process.
type attachment struct {
	id               uint64 // Its key in the kernel's attachments.
	pid              int
	file             fileID
	links            []link.Link
	libraries        []sites.Library
	probes, emulated int
}

// attacher places and removes probes, always by PID. It is safe for concurrent use.
type attacher struct {
	kernel               *kernel
	tlsPlans, stdioPlans *planCache
	serial               atomic.Uint32
	detaching            sync.WaitGroup
	detachSlots          chan struct{}

	mu      sync.Mutex
	indexes map[bpf.CaptureSite]uint32
}

func newAttacher(k *kernel) *attacher {
	return &attacher{
		kernel:      k,
		tlsPlans:    newPlanCache(sites.Find),
		stdioPlans:  newPlanCache(findStdio),
		detachSlots: make(chan struct{}, maxDetachers),
		indexes:     map[bpf.CaptureSite]uint32{},
	}
}

// attach returns nil if the file has nothing to probe. The probes do nothing
// until they are activated.
func (a *attacher) attach(pid int, file codeFile, cache *planCache) (*attachment, error) {
	plans, refusal := cache.plansOf(file)
	if len(plans) == 0 {
		return nil, refusal
	}
	placed := &attachment{
		id:   uint64(pid)<<32 | uint64(a.serial.Add(1)*a.kernel.Sites.MaxEntries()),
		pid:  pid,
		file: file.id,
	}
	var offsets, cookies []uint64
	for _, plan := range plans {
		placed.libraries = append(placed.libraries, plan.Library)
		for _, site := range plan.Sites {
			index, err := a.indexOf(describe(plan, site))
			if err != nil {
				return nil, err
			}
			offsets, cookies = append(offsets, site.Offset), append(cookies, placed.id|uint64(index))
			placed.probes++
			if site.Emulated {
				placed.emulated++
			}
		}
	}
	opened, err := file.open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if placed.links, err = a.link(opened, pid, offsets, cookies); err != nil {
		a.detach(placed)
		return nil, err
	}
	return placed, refusal
}

// link returns the links that it made, also on failure.
func (a *attacher) link(file *os.File, pid int, offsets, cookies []uint64) ([]link.Link, error) {
	if pid <= 0 { // The kernel would take that for every process.
		return nil, fmt.Errorf("%d is not a PID", pid)
	}
	executable, err := link.OpenExecutable(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if err != nil {
		return nil, err
	}
	if a.kernel.multiLinks {
		l, err := executable.UprobeMulti(nil, a.kernel.OnSite, &link.UprobeMultiOptions{Addresses: offsets, Cookies: cookies, PID: uint32(pid)})
		if err != nil {
			return nil, err
		}
		return []link.Link{l}, nil
	}
	var links []link.Link
	for i, offset := range offsets {
		l, err := executable.Uprobe("site", a.kernel.OnSite, &link.UprobeOptions{Address: offset, Cookie: cookies[i], PID: pid})
		if err != nil {
			return links, err
		}
		links = append(links, l)
	}
	return links, nil
}

// detach stops the probes at once, and removes them in the background.
func (a *attacher) detach(placed *attachment) {
	if len(placed.links) == 0 {
		return
	}
	remove(a.kernel.Attachments, placed.id)
	links := placed.links
	placed.links = nil
	a.detaching.Go(func() {
		a.detachSlots <- struct{}{}
		_ = closeLinks(links) // Closing a descriptor releases it even on failure.
		<-a.detachSlots
	})
}

func (a *attacher) indexOf(site bpf.CaptureSite) (uint32, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if index, ok := a.indexes[site]; ok {
		return index, nil
	}
	index := uint32(len(a.indexes))
	if err := a.kernel.Sites.Put(index, site); err != nil {
		return 0, errors.Join(errors.New("too many different builds of TLS libraries"), err)
	}
	a.indexes[site] = index
	return index, nil
}

var kernelRoles = map[sites.Role]bpf.CaptureRole{
	sites.WriteEnter:       bpf.CaptureRoleROLE_WRITE_ENTER,
	sites.ReadEnter:        bpf.CaptureRoleROLE_READ_ENTER,
	sites.WriteExit:        bpf.CaptureRoleROLE_WRITE_EXIT,
	sites.ReadExit:         bpf.CaptureRoleROLE_READ_EXIT,
	sites.Wrote:            bpf.CaptureRoleROLE_WROTE,
	sites.WroteVector:      bpf.CaptureRoleROLE_WROTE_VECTOR,
	sites.WriteVectorEnter: bpf.CaptureRoleROLE_WRITE_VECTOR_ENTER,
	sites.Freed:            bpf.CaptureRoleROLE_FREED,
	sites.Read:             bpf.CaptureRoleROLE_READ,
}

// describe puts a site in the kernel's terms.
func describe(plan sites.Plan, site sites.Site) bpf.CaptureSite {
	proof := bpf.CaptureProofPROOF_NONE
	switch {
	case plan.Library == sites.Stdio:
		proof = bpf.CaptureProofPROOF_STDIO
	case plan.Library == sites.GoTLS:
		proof = bpf.CaptureProofPROOF_GO_DESCRIPTOR
	case plan.Random.Known && plan.Random.Indirect:
		proof = bpf.CaptureProofPROOF_RANDOM_INDIRECT
	case plan.Random.Known:
		proof = bpf.CaptureProofPROOF_RANDOM
	}
	operand := func(o sites.Operand) bpf.CaptureOperand {
		return bpf.CaptureOperand{Offset: o.Offset, Reg: o.Reg, Loads: o.Loads, Int32: o.Int32}
	}
	return bpf.CaptureSite{
		Conn: operand(site.Conn), Buf: operand(site.Buf), Len: operand(site.Len),
		Count: operand(site.Count), Result: operand(site.Result), Unless: operand(site.Unless), Expect: site.Expect,
		RandomPointer: plan.Random.Pointer, RandomOffset: plan.Random.Offset,
		Role: uint8(kernelRoles[site.Role]), Proof: uint8(proof),
	}
}
