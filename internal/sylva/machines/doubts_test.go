package machines

import (
	"fmt"
	"testing"

	"coppice.dev/coppice/internal/rollout"
	"coppice.dev/coppice/internal/sylva/deployment"
	"coppice.dev/coppice/internal/values"
)

func TestAVerdictFollowsAWarningsPathAndNotItsWords(t *testing.T) {
	// The pool's own argument hides the edit, so it reaches no object.
	feed := func(level string) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpk"},
			"kubelet_extra_args": map[string]any{"v": level},
			"control_plane":      map[string]any{"kubelet_extra_args": map[string]any{"v": "5"}},
		}}
	}
	e := NewEstimate(feed("1"), feed("2"))
	edit := values.Diff(e.old, e.new)[0]
	for _, tc := range []struct {
		path, message string
		judged        bool
	}{
		{"cluster.kubelet_extra_args.v", "cluster.kubelet_extra_args.v is ignored", false},
		{"cluster.kubelet_extra_args.v", "this provider ignores the argument", false},
		{"cluster.kubelet_extra_args", "all of them are ignored", false},
		{"cluster.ntp", "cluster.kubelet_extra_args.v is fine, and NTP is ignored", true},
	} {
		var problems values.Problems
		problems.Add(&values.Problem{Path: values.ParsePath(tc.path), Message: tc.message, Warning: true})
		if got := e.judged(edit, &problems); got != tc.judged {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}

func TestClearingAKeyMayDropADefaultOfTheChart(t *testing.T) {
	feed := func(key string, value any) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpk"}, key: value,
		}}
	}
	for _, tc := range []struct {
		key     string
		value   any
		doubted bool
	}{
		{"kubelet_extra_args", map[string]any{"anonymous-auth": nil}, true},
		{"additional_commands", map[string]any{"pre_bootstrap_commands": []any{}}, true},
		{"kubelet_extra_args", map[string]any{}, false},
		{"timeouts", map[string]any{"drain": nil}, false},
		{"capo", map[string]any{"flavor_name": nil}, false},
	} {
		plain, cleared := feed("name", "edge"), feed(tc.key, tc.value)
		for _, e := range []*Estimate{NewEstimate(plain, cleared), NewEstimate(cleared, plain)} {
			if got := e.Doubts(); (len(got) > 0) != tc.doubted {
				t.Errorf("%s: %v gives %v", tc.key, tc.value, got)
			}
		}
	}
}

func TestAKeyIsForeignOnlyIfNoPoolHasItsProvider(t *testing.T) {
	for infra, doubted := range map[string]bool{"capd": false, "capm3": true} {
		feed := func(metal map[string]any) *deployment.Feed {
			return &deployment.Feed{Namespace: "edge", Values: map[string]any{
				"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpk"},
				"machine_deployments": map[string]any{"md0": map[string]any{"replicas": 1, "infra_provider": infra, "capm3": metal}},
			}}
		}
		e := NewEstimate(feed(map[string]any{}), feed(map[string]any{"dns_servers": []any{}}))
		if doubts, unproven := e.Doubts(), e.Unproven([]string{"md0"}, false); (len(doubts) > 0) != doubted || (len(unproven) > 0) != doubted {
			t.Errorf("a pool on %s: got the doubts %v, and %v unproven", infra, doubts, unproven)
		}
	}
}

func TestOnlyAPoolsOwnReplicasAreItsSize(t *testing.T) {
	feed := func(defaults map[string]any) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpk"},
			"machine_deployments": map[string]any{"md0": map[string]any{"replicas": 3}}, "machine_deployment_default": defaults,
		}}
	}
	plain, size := feed(map[string]any{}), map[string]any{"replicas": 0}
	if got := NewEstimate(plain, feed(size)).Doubts(); len(got) > 0 {
		t.Errorf("a default size gives %v", got)
	}
	if got := NewEstimate(plain, feed(map[string]any{"machine_deployment_spec": size})).Doubts(); len(got) == 0 {
		t.Error("replicas in a pool's spec give no doubt")
	}
}

func TestAnotherIDOfAnImageReplacesItsMachines(t *testing.T) {
	feed := func(id, description string) *deployment.Feed {
		image := map[string]any{"sha256": "aaaa", "description": description, "openstack_glance_uuid": "5f1c0d6e-0000-4000-8000-00000000000" + id}
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capo", "bootstrap_provider": "cabpk"},
			"control_plane_replicas": 3, "capo": map[string]any{"image_key": "mine"}, "os_images": map[string]any{"mine": image},
		}}
	}
	for id, stays := range map[string]bool{"1": true, "2": false} {
		e := NewEstimate(feed("1", "old"), feed(id, "new"))
		was, will := rollout.Pools(e.Objects(e.old))[0], rollout.Pools(e.Objects(e.new))[0]
		if was.Recipe().Same(will.Recipe()) != stays {
			t.Errorf("the ID %s: whether the machines stay should be %t", id, stays)
		}
	}
}

func TestASettingForEveryNodeMayReachEveryPool(t *testing.T) {
	feed := func(longhorn bool) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3+rke2r1", "capi_providers": map[string]any{"infra_provider": "capm3", "bootstrap_provider": "cabpr"},
			"enable_longhorn": longhorn, "baremetal_hosts": map[string]any{"a": map[string]any{
				"longhorn_disk_config": []any{map[string]any{"path": "/var/longhorn/disks/sdb"}},
			}},
		}}
	}
	if got := NewEstimate(feed(false), feed(true)).Doubts(); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAProviderThatTheCompilerLacksHasItsImageAndSizeJudged(t *testing.T) {
	feed := func(checksum string, replicas any) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "capi_providers": map[string]any{"infra_provider": "capm3", "bootstrap_provider": "cabpoa"},
			"capm3": map[string]any{"image_key": "scos"}, "control_plane_replicas": replicas,
			"os_images": map[string]any{"scos": map[string]any{"filename": "scos.raw", "sha256": checksum}},
		}}
	}
	for name, tc := range map[string]struct {
		next    *deployment.Feed
		doubted bool
	}{
		"another image":     {feed("bbbb", 3), true},
		"another size":      {feed("aaaa", 5), false},
		"a size in letters": {feed("aaaa", "1\n"), true},
	} {
		if got := NewEstimate(feed("aaaa", 3), tc.next).Doubts(); (len(got) > 0) != tc.doubted {
			t.Errorf("%s gives %v", name, got)
		}
	}
}

func TestWhatTheCompilerSortsAwayIsDoubted(t *testing.T) {
	feed := func(key, content string) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"name": "edge", "k8s_version": "v1.34.3", "capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpk"},
			"additional_files": map[string]any{key: map[string]any{"path": "/etc/a", "content": content}, "b": map[string]any{"path": "/etc/b", "content": "b"}},
		}}
	}
	if got := NewEstimate(feed("a", "a"), feed("z", "a")).Doubts(); len(got) == 0 {
		t.Error("a file under another key gives no doubt")
	}
	if got := NewEstimate(feed("a", "a"), feed("a", "other")).Doubts(); len(got) > 0 {
		t.Errorf("other content, which replaces the machines, gives %v", got)
	}
}

func TestAnAttributeOfAnImageIsHarmlessOnlyIfNoPoolUsesIt(t *testing.T) {
	feed := func(edited string) *deployment.Feed {
		images := map[string]any{}
		for _, key := range []string{"used", "spare"} {
			images[key] = map[string]any{"uri": "https://images.example.net/" + key, "sha256": key, "md5": fmt.Sprint(key == edited)}
		}
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"capi_providers": map[string]any{"infra_provider": "capm3", "bootstrap_provider": "cabpk"},
			"capm3":          map[string]any{"image_key": "used"}, "os_images": images,
		}}
	}
	for edited, want := range map[string]int{"used": 1, "spare": 0} {
		if got := NewEstimate(feed(""), feed(edited)).Unproven([]string{rollout.ControlPlane}, false); len(got) != want {
			t.Errorf("the md5 of %s: got %v", edited, got)
		}
	}
}

func TestANullInsideAListIsAnEdit(t *testing.T) {
	feed := func(user map[string]any) *deployment.Feed {
		return &deployment.Feed{Namespace: "edge", Values: map[string]any{
			"capi_providers": map[string]any{"infra_provider": "capd", "bootstrap_provider": "cabpr"},
			"rke2":           map[string]any{"additionalUserData": map[string]any{"config": map[string]any{"users": []any{user}}}},
		}}
	}
	e := NewEstimate(feed(map[string]any{"name": "a"}), feed(map[string]any{"name": "a", "groups": nil}))
	if got := e.Doubts(); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}
