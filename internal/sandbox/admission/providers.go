package admission

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/distro"
	"coppice.dev/coppice/internal/sandbox/simulator/infra"
	"coppice.dev/coppice/internal/sandbox/simulator/ipam"
	"coppice.dev/coppice/internal/sandbox/simulator/orc"
)

// providerRules does the work of the simulated providers' webhooks.
func providerRules() []rule {
	const cloudConfig, timeouts = "cloud-config", "spec.machineTemplate.spec.deletion."
	return []rule{
		{infra.Group, "devmachinetemplates", immutable("spec.template.spec")},
		{infra.Group, "openstackmachinetemplates", immutable("spec.template.spec")},
		{infra.Group, "openstackclusters", checkOpenStackCluster},
		{orc.Group, "*", defaults(simulator.Fields{"spec.managementPolicy": "managed"})},
		{orc.Group, "*", immutable("spec.managementPolicy")},
		{infra.Group, "metal3clusters", defaults(simulator.Fields{"spec.controlPlaneEndpoint.port": int64(6443)})},
		{infra.Group, "metal3clusters", required("spec.controlPlaneEndpoint.host")},
		{infra.Group, "metal3machinetemplates", required("spec.template.spec.image.url", "spec.template.spec.image.checksum")},
		{infra.Group, "metal3datatemplates", immutable("spec.metaData", "spec.networkData")},
		{ipam.Group, "ippools", immutable("spec.namePrefix")},
		{ipam.Group, "ippools", checkPool},
		{"metal3.io", "baremetalhosts", fixedOnceSet("spec.bootMACAddress")},
		{"metal3.io", "baremetalhosts", checkHost},
		{distro.BootstrapGroup, "rke2configs", defaults(simulator.Fields{"spec.agentConfig.format": cloudConfig})},
		{distro.BootstrapGroup, "rke2configtemplates", defaults(simulator.Fields{"spec.template.spec.agentConfig.format": cloudConfig})},
		{distro.ControlPlaneGroup, "rke2controlplanes", defaults(simulator.Fields{
			"spec.agentConfig.format": cloudConfig, "spec.replicas": int64(1), timeouts + "nodeDrainTimeoutSeconds": int64(120),
			timeouts + "nodeVolumeDetachTimeoutSeconds": int64(300), timeouts + "nodeDeletionTimeoutSeconds": int64(10),
		})},
		{distro.ControlPlaneGroup, "rke2controlplanes", required("spec.rolloutStrategy", "spec.machineTemplate.spec.infrastructureRef")},
		{distro.ControlPlaneGroup, "rke2controlplanes", fixedOnceSet("spec.registrationMethod")},
		{distro.ControlPlaneGroup, "rke2controlplanes", checkRKE2ControlPlane},
		{distro.ControlPlaneGroup, "ck8scontrolplanes", func(object, old *unstructured.Unstructured) error {
			return defaults(simulator.Fields{
				"spec.replicas": int64(1), "spec.rolloutStrategy.rollingUpdate.maxSurge": int64(1),
				"spec.machineTemplate.infrastructureTemplate.namespace": object.GetNamespace(),
			})(object, old)
		}},
	}
}

// at returns the value at a dotted path, or nil.
func at(object *unstructured.Unstructured, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	return value
}

func unset(object *unstructured.Unstructured, path string) bool {
	value := at(object, path)
	return value == nil || value == ""
}

func changed(object, old *unstructured.Unstructured, path string) bool {
	return old != nil && !reflect.DeepEqual(at(object, path), at(old, path))
}

func defaults(values simulator.Fields) review {
	return func(object, _ *unstructured.Unstructured) error {
		for path, value := range values {
			if unset(object, path) {
				if err := unstructured.SetNestedField(object.Object, value, strings.Split(path, ".")...); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func required(paths ...string) review {
	return func(object, _ *unstructured.Unstructured) error {
		for _, path := range paths {
			if unset(object, path) {
				return fmt.Errorf("%s of a %s is required", path, object.GetKind())
			}
		}
		return nil
	}
}

func immutable(paths ...string) review {
	return func(object, old *unstructured.Unstructured) error {
		for _, path := range paths {
			if changed(object, old, path) {
				return fmt.Errorf("%s of %s %s is immutable: create one with another name", path, object.GetKind(), object.GetName())
			}
		}
		return nil
	}
}

func fixedOnceSet(path string) review {
	return func(object, old *unstructured.Unstructured) error {
		if changed(object, old, path) && !unset(old, path) {
			return fmt.Errorf("%s of %s %s is immutable once set", path, object.GetKind(), object.GetName())
		}
		return nil
	}
}

func checkRKE2ControlPlane(object, _ *unstructured.Unstructured) error {
	switch replicas, _ := at(object, "spec.replicas").(int64); {
	case replicas < 1:
		return errors.New("spec.replicas cannot be less than 1")
	case at(object, "spec.registrationMethod") == "address" && unset(object, "spec.registrationAddress"):
		return errors.New("spec.registrationAddress is required with the registration method address")
	case at(object, "spec.serverConfig.cniMultusEnable") == true && unset(object, "spec.serverConfig.cni"):
		return errors.New("spec.serverConfig.cni is required with cniMultusEnable")
	}
	return nil
}

func checkHost(host, old *unstructured.Unstructured) error {
	if old == nil {
		return nil
	}
	const external = "spec.externallyProvisioned"
	state, detached := at(old, "status.provisioning.state"), at(old, "status.operationalStatus") == "detached"
	was, is := at(old, external) == true, at(host, external) == true
	switch {
	case changed(host, old, "spec.bmc.address") && !unset(old, "spec.bmc.address") && state != "registering" && !detached:
		return errors.New("spec.bmc.address is immutable, unless the host is registering or detached")
	case was && !is, is && !was && state != "available":
		return errors.New(external + " cannot be cleared, and can be set only while the host is available")
	}
	return nil
}

func checkPool(object, old *unstructured.Unstructured) error {
	pool, err := ipam.ReadPool(object)
	if err != nil || old == nil {
		return err
	}
	used, _, _ := unstructured.NestedStringMap(old.Object, "status", "indexes")
	for _, address := range slices.Concat(slices.Sorted(maps.Values(used)), slices.Sorted(maps.Values(pool.PreAllocations))) {
		if !pool.Contains(address) {
			return fmt.Errorf("%s is in use or preallocated, and out of the bounds of spec.pools", address)
		}
	}
	return nil
}

func checkOpenStackCluster(object, old *unstructured.Unstructured) error {
	if old == nil {
		return required("spec.identityRef.name", "spec.identityRef.cloudName")(object, old)
	}
	mutable := []string{
		"identityRef.name", "identityRef.cloudName", "identityRef.type", "bastion",
		"managedSecurityGroups.allNodesSecurityGroupRules", "managedSecurityGroups.controlPlaneNodesSecurityGroupRules",
		"managedSecurityGroups.workerNodesSecurityGroupRules", "managedSecurityGroups.allowAllInClusterTraffic",
		"apiServerLoadBalancer.allowedCIDRs", "apiServerLoadBalancer.monitor",
		"controlPlaneAvailabilityZones", "controlPlaneOmitAvailabilityZone",
	}
	if unset(old, "spec.controlPlaneEndpoint.host") {
		mutable = append(mutable, "controlPlaneEndpoint")
	}
	for _, field := range []string{"apiServerFixedIP", "apiServerPort"} {
		if at(old, "spec.disableAPIServerFloatingIP") == true && unset(old, "spec."+field) {
			mutable = append(mutable, field)
		}
	}
	fixed := func(o *unstructured.Unstructured) simulator.Fields {
		spec, _, _ := unstructured.NestedMap(o.Object, "spec")
		for _, path := range mutable {
			unstructured.RemoveNestedField(spec, strings.Split(path, ".")...)
		}
		subnets, _ := spec["managedSubnets"].([]any)
		for _, subnet := range subnets {
			if fields, ok := subnet.(simulator.Fields); ok {
				delete(fields, "dnsNameservers")
			}
		}
		return spec
	}
	before, after := fixed(old), fixed(object)
	for _, field := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		if !reflect.DeepEqual(before[field], after[field]) {
			return fmt.Errorf("spec.%s of an OpenStackCluster is immutable", field)
		}
	}
	return nil
}
