// Package shown says where each signal that a policy can gate on appears: in the routing table,
// and as a gauge. A signal without a row here appears in both all the same, under its own name.
//
// It knows no values.
package shown

import (
	"cmp"

	"github.com/warpsight/warpsight/router/internal/policy"
)

// A Section is an object in a row of the routing table.
type Section string

// The sections.
const (
	Engine    Section = "engine"
	Hardware  Section = "hardware"
	Status    Section = "status"
	Universal Section = "universal"
	// Elsewhere is for a signal that is derived from figures which are shown in full.
	Elsewhere Section = "-"
)

// A Place is where a signal appears.
type Place struct {
	Section Section
	Key     string // in the section
	Gauge   string // after hivenet_router_
	Help    string
}

var places = [policy.NumFields]Place{
	policy.KVCacheUtilization:  {Help: "Share of the KV cache in use."},
	policy.RunningRequests:     {Help: "Requests that the engine is running."},
	policy.WaitingRequests:     {Help: "Requests in the engine's queue."},
	policy.Preemptions:         {Help: "Requests preempted since the engine started."},
	policy.AvgTTFT:             {Help: "Mean time to first token over the engine's life."},
	policy.P90TTFT:             {Help: "90th percentile of time to first token over the engine's life."},
	policy.AvgITL:              {Help: "Mean inter-token latency over the engine's life."},
	policy.P90ITL:              {Help: "90th percentile of inter-token latency over the engine's life."},
	policy.RecentAvgTTFT:       {Help: "Mean time to first token in the last minute."},
	policy.RecentP90TTFT:       {Help: "90th percentile of time to first token in the last minute."},
	policy.RecentAvgITL:        {Help: "Mean inter-token latency in the last minute."},
	policy.RecentP90ITL:        {Help: "90th percentile of inter-token latency in the last minute."},
	policy.SnapshotAge:         {Help: "Time since the last good scrape of the engine."},
	policy.Stalled:             {Section: Status, Help: "1 while the replica has work and makes no progress."},
	policy.CapacityUtilization: {Section: Status, Help: "Requests in flight at this router, as a share of capacity."},
	policy.GPUBusyRatio:        {Section: Hardware, Help: "Share of the last seconds in which the busiest GPU ran work."},
	policy.GPUThrottled:        {Section: Hardware, Help: "1 while heat or the hardware slows a GPU."},
	policy.GPURecentXIDErrors:  {Section: Hardware, Help: "Recent faults of the GPUs."},
	policy.CPUThrottledRatio:   {Section: Hardware, Help: "Share of recent periods in which the CPU quota ran out."},
	policy.SRTT:                {Section: Universal, Key: "srtt_ms", Help: "Smoothed time to the head of a reply."},
	policy.SuccessRate:         {Section: Universal, Help: "Share of the last 100 attempts that succeeded."},
	policy.ConsecutiveFailures: {Section: Universal, Help: "Failed attempts since the last success."},
	policy.GPUTemperature:      {Section: Elsewhere},
	policy.GPUUtil:             {Section: Elsewhere},
	policy.GPUVRAMUsed:         {Section: Elsewhere},
	policy.CPUUsage:            {Section: Elsewhere},
	policy.MemoryUsed:          {Section: Elsewhere},
}

// Of returns the place of a signal.
func Of(field policy.Field) Place {
	p := places[field]
	p.Section, p.Key = cmp.Or(p.Section, Engine), cmp.Or(p.Key, field.String())
	p.Gauge = "agent_" + p.Key
	if p.Section == Engine {
		p.Gauge = "agent_engine_" + p.Key
	}
	return p
}
