package sandbox

import (
	"context"

	"coppice.dev/coppice/internal/sandbox/control"
)

// WriteDisk puts content on a disk, such as /dev/sdb, of the simulated server
// at a BMC's address. No host needs to describe the server yet.
func (s *Sandbox) WriteDisk(ctx context.Context, bmc, device, content string) error {
	_, err := s.call(ctx, control.WriteDisk, control.Request{URL: bmc, Device: device, Content: content})
	return err
}

// ReadDisk returns what such a disk holds, which is nothing once it has been cleaned.
func (s *Sandbox) ReadDisk(ctx context.Context, bmc, device string) (string, error) {
	return s.call(ctx, control.ReadDisk, control.Request{URL: bmc, Device: device})
}
