package ipam

import "testing"

func TestAllocate(t *testing.T) {
	pool := Pool{
		Ranges:         []Range{{Start: "192.0.2.10", End: "192.0.2.11"}, {Subnet: "2001:db8::/127"}},
		PreAllocations: map[string]string{"kept": "192.0.2.10", "astray": "198.51.100.1"},
	}
	used := map[string]string{}
	for _, step := range [][2]string{{"a", "192.0.2.11"}, {"b", "2001:db8::1"}, {"exhausted", ""}, {"kept", "192.0.2.10"}, {"astray", ""}} {
		address, err := pool.allocate(step[0], used)
		if address != step[1] || (err != nil) != (address == "") {
			t.Errorf("%s got %q, %v", step[0], address, err)
		}
		used[step[0]] = address
	}
}
