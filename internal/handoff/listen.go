package handoff

import (
	"crypto/rand"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An Address is what a process needs to announce itself. An abstract socket has no permissions,
// so the token stands in for them: it travels only in the workload's environment, which no other
// user can read.
type Address struct {
	Name, Token string
}

// Listen creates a socket with a name and a token of its own.
func Listen() (*os.File, Address, error) {
	address := Address{Name: "warpsight-" + rand.Text(), Token: rand.Text()}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, Address{}, fmt.Errorf("creating a socket: %w", err)
	}
	file := os.NewFile(uintptr(fd), address.Name)
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + address.Name}); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = file.Close()
		return nil, Address{}, fmt.Errorf("listening on a socket: %w", err)
	}
	return file, address, nil
}
