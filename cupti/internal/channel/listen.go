package channel

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/warpsight/warpsight/cupti/internal/segment"
)

// An Address is what a process needs to announce itself. An abstract socket has no permissions,
// so the token stands in for them: it travels only in the workload's environment, which no other
// user can read.
type Address struct {
	Name, Token string
}

// Listen creates the channel of a run.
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

var errStranger = errors.New("it did not send this run's token")

// greet reads a connection's one message. It returns unix.EAGAIN if that has not come yet.
func greet(connection int, token string) (pid int, reader *segment.Reader, err error) {
	text, control := make([]byte, 2*len(token)), make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(connection, text, control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, nil, err
	}
	fds := descriptors(control[:controlSize])
	defer func() {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
	}()
	if subtle.ConstantTimeCompare(text[:n], []byte(token)) != 1 {
		return 0, nil, errStranger
	}
	if len(fds) != 1 {
		return 0, nil, fmt.Errorf("it sent %d descriptors, not one", len(fds))
	}
	// The kernel gives the pid as this namespace sees it, whichever one the process is in.
	peer, err := unix.GetsockoptUcred(connection, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, nil, fmt.Errorf("asking who connected: %w", err)
	}
	reader, err = segment.Open(fds[0])
	return int(peer.Pid), reader, err
}

func descriptors(control []byte) (fds []int) {
	messages, _ := unix.ParseSocketControlMessage(control) // the kernel wrote it
	for i := range messages {
		if rights, err := unix.ParseUnixRights(&messages[i]); err == nil {
			fds = append(fds, rights...)
		}
	}
	return fds
}
