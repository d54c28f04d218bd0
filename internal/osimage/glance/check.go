package glance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"coppice.dev/coppice/internal/osimage"
	"coppice.dev/coppice/internal/release"
)

// checkTimeout bounds each question of a Checker.
const checkTimeout = 30 * time.Second

// Checker asks Glance whether machines could boot. It logs in to each cloud once,
// asks for each image once, and changes nothing. The zero value is ready to use.
type Checker struct {
	// services is by account. One that cannot be asked is nil.
	services map[account]*service
	asked    map[question]bool
}

type question struct {
	*service
	name, id string
}

// Check looks for the images of those pools of a release that will get new machines.
// unusable has the images that none could boot from, and unknown why some could not be looked for.
func (c *Checker) Check(ctx context.Context, r *release.Release, grows func(pool string) bool) (unusable, unknown error) {
	if c.services == nil {
		c.services, c.asked = map[account]*service{}, map[question]bool{}
	}
	for _, n := range needsOf(r) {
		if !grows(n.pool) {
			continue
		}
		if fault, err := c.check(ctx, r, n); err != nil {
			unknown = errors.Join(unknown, fmt.Errorf("cannot tell whether Glance has the image of %s/%s: %w", r.Cluster, n.pool, err))
		} else if fault != "" {
			unusable = errors.Join(unusable, fmt.Errorf("%s/%s boots from the image %s, %s", r.Cluster, n.pool, cmp.Or(n.id, n.name), fault))
		}
	}
	return unusable, unknown
}

func (c *Checker) check(ctx context.Context, r *release.Release, n need) (fault string, err error) {
	cloud, err := accountOf(r, n)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer within %s", checkTimeout))
	defer cancel()
	if _, tried := c.services[cloud]; !tried {
		c.services[cloud], err = connect(ctx, cloud)
	}
	q := question{c.services[cloud], n.name, n.id}
	if q.service == nil || c.asked[q] {
		return "", err
	}
	c.asked[q] = true
	switch found, err := q.find(ctx); {
	case err != nil:
		c.services[cloud] = nil
		return "", err
	case len(found) == 0 && strings.HasPrefix(n.name, osimage.GlanceName("")):
		return "which Glance lacks: run `coppice images sync`", nil
	case len(found) == 0:
		return "which Glance lacks, or does not show to the project: upload it, or correct the values", nil
	case len(found) > 1:
		return fmt.Sprintf("and %d images have that name, while the provider needs exactly one: delete the others", len(found)), nil
	case found[0].Status != images.ImageStatusActive:
		return fmt.Sprintf("which is %s: wait until it is active, or replace it", found[0].Status), nil
	}
	return "", nil
}

// find looks an image up as the provider does.
func (q question) find(ctx context.Context) ([]images.Image, error) {
	if q.id == "" {
		return q.list(ctx, q.name)
	}
	image, err := images.Get(ctx, q.client, q.id).Extract()
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, q.account.describe(err)
	}
	return []images.Image{*image}, nil
}
