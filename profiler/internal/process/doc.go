// Package process publishes what /proc and the cgroup files say of the workload's processes and of
// the host. Its cost follows the size of the workload, and not that of the host.
//
// It only reads files, needs no privilege, and knows nothing of GPUs.
package process
