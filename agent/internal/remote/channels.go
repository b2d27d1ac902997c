package remote

import (
	"encoding/binary"
	"io"
	"math"
	"net"
	"sync"
)

// maxChannels is how many requests the server may have open at once.
const maxChannels = 32

// channels carries many connections over one stream. The server's end numbers them.
type channels struct {
	out     io.Writer
	sending sync.Mutex
	conns   sync.Map      // the net.Conn of each number
	slots   chan struct{} // has a value for each of them
}

// A frame comes before Size bytes of a connection. An empty one closes it.
type frame struct {
	ID   uint32
	Size uint16
}

func newChannels(out io.Writer) *channels {
	return &channels{out: out, slots: make(chan struct{}, maxChannels)}
}

func (c *channels) send(id uint32, data []byte) {
	head, _ := binary.Append(nil, binary.BigEndian, frame{id, uint16(len(data))})
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out.Write(append(head, data...)) // a stream that has ended shows in receive
}

// add waits for a free slot, and starts to send what conn yields.
func (c *channels) add(id uint32, conn net.Conn) {
	c.slots <- struct{}{}
	c.conns.Store(id, conn)
	go func() {
		for buffer, n := make([]byte, math.MaxUint16), -1; n != 0; {
			n, _ = conn.Read(buffer)
			c.send(id, buffer[:n])
		}
		conn.Close()
		c.conns.Delete(id)
		<-c.slots
	}()
}

// receive delivers frames until the stream ends. If serve is set, it gets a connection for each new number.
func (c *channels) receive(in io.Reader, serve func(net.Conn)) {
	for buffer := make([]byte, math.MaxUint16); ; {
		var f frame
		if binary.Read(in, binary.BigEndian, &f) != nil {
			return
		} else if _, err := io.ReadFull(in, buffer[:f.Size]); err != nil {
			return
		}
		if _, known := c.conns.Load(f.ID); !known && f.Size > 0 && serve != nil {
			near, far := net.Pipe()
			c.add(f.ID, near)
			go serve(far)
		}
		if conn, known := c.conns.Load(f.ID); known && f.Size == 0 {
			conn.(net.Conn).Close()
		} else if known {
			conn.(net.Conn).Write(buffer[:f.Size])
		}
	}
}
