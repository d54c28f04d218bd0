package usage

import (
	"cmp"
	"slices"

	"coppice.dev/coppice/internal/osimage/status"
)

// ReportFormat is the version of a Report's JSON.
const ReportFormat = 1

// The states that a Report adds to a server's.
const (
	// Missing is an image that the server should have, and has not heard of.
	Missing status.State = "missing"
	// Listed is an image that a ConfigMap describes, and no bare-metal pool needs.
	Listed status.State = "listed"
	// Unknown is any image when there is no server to ask.
	Unknown status.State = "unknown"
)

// Report says which clusters use which image, and whether it is served.
type Report struct {
	Format int       `json:"format"`
	Images []Listing `json:"images"`
}

// Listing is one image of a Report.
type Listing struct {
	SHA256   string       `json:"sha256"`
	Filename string       `json:"filename"`
	State    status.State `json:"state"`
	Message  string       `json:"message,omitempty"`
	Size     int64        `json:"size,omitempty"`
	// Clusters are those of the References.
	Clusters   []string    `json:"clusters"`
	References []Reference `json:"references"`
}

// Report lists the images that are in use or on the server. served is nil if there is no server to ask.
func (u *Usage) Report(served *status.Status) Report {
	listings := map[string]Listing{}
	for sha256, image := range u.Images {
		switch {
		case !u.InUse(sha256):
		case served == nil:
			listings[sha256] = Listing{Filename: image.Filename, State: Unknown}
		case image.Wanted:
			listings[sha256] = Listing{Filename: image.Filename, State: Missing}
		default:
			listings[sha256] = Listing{Filename: image.Filename, State: Listed}
		}
	}
	for sha256, image := range cmp.Or(served, &status.Status{}).Images {
		listings[sha256] = Listing{Filename: cmp.Or(listings[sha256].Filename, image.Filename), State: image.State, Message: image.Message, Size: image.Size}
	}
	report := Report{Format: ReportFormat, Images: []Listing{}}
	for sha256, l := range listings {
		l.SHA256, l.References, l.Clusters = sha256, u.References(sha256), []string{}
		for _, r := range l.References {
			l.Clusters = append(l.Clusters, r.Cluster)
		}
		slices.Sort(l.Clusters)
		l.Clusters = slices.Compact(l.Clusters)
		report.Images = append(report.Images, l)
	}
	slices.SortFunc(report.Images, func(a, b Listing) int {
		return cmp.Or(cmp.Compare(a.Filename, b.Filename), cmp.Compare(a.SHA256, b.SHA256))
	})
	return report
}

// Unused returns the checksums that are served and to which nothing refers.
func (r Report) Unused() []string {
	var unused []string
	for _, l := range r.Images {
		if l.State == status.Served && len(l.References) == 0 {
			unused = append(unused, l.SHA256)
		}
	}
	return unused
}
