package plan

import (
	"fmt"
	"testing"
)

func TestOnlyWhatThePlanNamedMayGo(t *testing.T) {
	volume := func(namespace, name string) Ref {
		return Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name}
	}
	machine := func(namespace, name string) Ref {
		return Ref{Group: "cluster.x-k8s.io", Kind: "Machine", Namespace: namespace, Name: name}
	}
	elsewhere := volume("app", "named")
	elsewhere.Remote = "edge/edge-kubeconfig"
	p := Of([]Cluster{{
		Namespace: "selected", Pools: []Pool{{Delete: 1}},
		Units: []Unit{{Pruned: []Pruned{{Ref: volume("app", "named")}, {Ref: Ref{Kind: "Namespace", Name: "old"}}}}},
	}})
	before := Census{
		"1": {volume("app", "named"), true}, "2": {volume("old", "inside"), true}, "3": {volume("app", "a-tenants"), false},
		"4": {volume("app", "stays"), true}, "5": {volume("app", "remade"), true}, "6": {elsewhere, true},
		"7": {machine("selected", "chosen"), true}, "8": {machine("other", "lost"), true}, "10": {volume("app", "adopted"), false},
	}
	got := fmt.Sprint(p.Unannounced(before, Census{"4": before["4"], "9": before["5"], "11": {volume("app", "adopted"), true}}))
	if want := "[Machine other/lost PersistentVolumeClaim app/adopted PersistentVolumeClaim app/named PersistentVolumeClaim app/remade]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
