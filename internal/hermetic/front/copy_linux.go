package front

import (
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// spliceSize is the most that an ordinary user's pipe may hold by default.
const spliceSize = 1 << 20

// copyConn copies until src ends. Between two Unix sockets it splices, which
// [io.Copy] does only where one end is TCP.
func copyConn(dst, src net.Conn) error {
	dstSocket, dstIsUnix := dst.(*net.UnixConn)
	srcSocket, srcIsUnix := src.(*net.UnixConn)
	if !dstIsUnix || !srcIsUnix {
		_, err := io.Copy(dst, src)
		return err
	}
	to, dstErr := dstSocket.SyscallConn()
	from, srcErr := srcSocket.SyscallConn()
	if err := errors.Join(dstErr, srcErr); err != nil {
		return err
	}
	return spliceAll(to, from)
}

func spliceAll(dst, src syscall.RawConn) error {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	pipeOut, pipeIn := pipe[0], pipe[1]
	defer unix.Close(pipeOut)
	defer unix.Close(pipeIn)
	_, _ = unix.FcntlInt(uintptr(pipeIn), unix.F_SETPIPE_SZ, spliceSize) // A smaller pipe is only slower.

	for {
		held, err := whenReady(src.Read, func(fd int) (int, error) { return splice(pipeIn, fd, spliceSize) })
		if err != nil || held == 0 {
			return err
		}
		for held > 0 {
			n, err := whenReady(dst.Write, func(fd int) (int, error) { return splice(fd, pipeOut, held) })
			if err != nil {
				return err
			}
			held -= n
		}
	}
}

// whenReady repeats an operation on a socket, by its Read or Write, until that does not block.
func whenReady(poll func(func(fd uintptr) bool) error, operation func(fd int) (int, error)) (n int, err error) {
	pollErr := poll(func(fd uintptr) bool {
		n, err = operation(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	if pollErr != nil {
		return 0, pollErr
	}
	return n, err
}

func splice(dst, src, size int) (int, error) {
	for {
		n, err := unix.Splice(src, nil, dst, nil, size, unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return int(n), err
		}
	}
}
