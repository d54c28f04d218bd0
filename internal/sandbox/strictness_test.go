package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coppice.dev/coppice/internal/sandbox/simulator"
	"coppice.dev/coppice/internal/sandbox/simulator/pods"
)

const (
	helmRelease   = "HelmRelease.v2.helm.toolkit.fluxcd.io"
	kustomization = "Kustomization.v1.kustomize.toolkit.fluxcd.io"
	provider      = "Provider.v1alpha2.operator.cluster.x-k8s.io"
)

// The steps build on each other, since each cluster takes seconds to start.
func TestAsStrictAsReality(t *testing.T) {
	s := open(t)
	check(t, s.Up(t.Context(), nil))
	_, err := s.CreateBootstrap(t.Context())
	check(t, err)
	boot := connect(t, s, "bootstrap")
	boot.installFlux(s)

	thirdPartySourcesAreMadeUp(boot)
	onlyLoopbackIsFetched(boot, s)
	providersNeedWhatTheyDependOn(boot)
	boot.apply("cluster.yaml")
	nothingRunsWithoutANetwork(boot, connect(t, s, ""))
	etcdArgumentsRollTheControlPlane(boot)
	aFailureDomainRollsTheWorkers(boot)
	uninstallingTheNetworkStopsTheNodes(boot, connect(t, s, ""))

	log, err := os.ReadFile(s.AuditLog(""))
	check(t, err)
	if !bytes.Contains(log, []byte("/namespaces/flux-system/deployments/source-controller")) || bytes.Contains(log, []byte(`"resource":"secrets"`)) {
		t.Error("the management cluster's audit log lacks Flux's Deployments, or has Secrets")
	}

	controllersHaveIdentitiesOfTheirOwn(boot, s)

	check(t, boot.Delete(t.Context(), &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "one"}}))
	eventually(t, "the deleted cluster's API server to go", func() error {
		if _, err := s.Kubeconfig(t.Context(), "one"); err == nil {
			return errors.New("it still runs")
		}
		return nil
	})
}

func thirdPartySourcesAreMadeUp(boot cluster) {
	boot.apply("sources.yaml")
	boot.awaitStatus(kustomization, "own", "")
}

func onlyLoopbackIsFetched(boot cluster, s *Sandbox) {
	url, err := s.Mirror(boot.t.Context(), "oci://registry.example.invalid/some/thing", "v1")
	check(boot.t, err)
	const source = "OCIRepository.v1.source.toolkit.fluxcd.io"
	boot.apply("artifact.yaml", "URL", url, "TAG", "absent")
	boot.awaitStatus(source, "artifact", "MANIFEST_UNKNOWN")
	boot.apply("artifact.yaml", "URL", url, "TAG", "v1")
	boot.awaitStatus(source, "artifact", "")
	boot.apply("artifact.yaml", "URL", "oci://registry.example.invalid/some/thing", "TAG", "absent")
	boot.awaitStatus(source, "artifact", "")
}

func providersNeedWhatTheyDependOn(boot cluster) {
	t := boot.t
	boot.apply("charts.yaml")
	boot.awaitStatus(helmRelease, "operator", "cert-manager is not running")
	boot.apply("cert-manager.yaml")
	boot.awaitStatus(helmRelease, "operator", "")
	if err := boot.List(t.Context(), &clusterv1.ClusterList{}); !meta.IsNoMatchError(err) {
		t.Errorf("Clusters are served before any provider is asked for: %v", err)
	}

	boot.apply("providers.yaml")
	boot.awaitStatus("Infrastructure"+provider, "docker", "Secret default/proxy not found")
	check(t, boot.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "proxy"}, StringData: map[string]string{"url": ""}}))
	boot.awaitStatus("Infrastructure"+provider, "docker", "")
	boot.awaitStatus("Bootstrap"+provider, "kubeadm", "")
	boot.awaitStatus("ControlPlane"+provider, "kubeadm", "")
}

func nothingRunsWithoutANetwork(boot, one cluster) {
	t := boot.t
	boot.apply("remote-flux.yaml")
	eventually(t, "Flux to be installed and stuck", func() error {
		var deployment appsv1.Deployment
		if err := one.Get(t.Context(), client.ObjectKey{Namespace: "flux-system", Name: "source-controller"}, &deployment); err != nil {
			return err
		}
		if deployment.Status.UnavailableReplicas != 1 {
			return fmt.Errorf("its status is %+v", deployment.Status)
		}
		return nil
	})
	if pods.AwaitNetwork(t.Context(), one) == nil {
		t.Error("a Node is ready without a CNI")
	}

	boot.apply("calico.yaml")
	boot.awaitStatus(helmRelease, "network", "")
	boot.awaitStatus(kustomization, "flux", "")
	boot.awaitMachines(nil, 0)
	var workers corev1.NodeList
	check(t, one.List(t.Context(), &workers, client.MatchingLabels{"pool": "workers"}))
	if len(workers.Items) != 2 {
		t.Errorf("%d Nodes have the kubelet's label, want 2", len(workers.Items))
	}
}

func etcdArgumentsRollTheControlPlane(boot cluster) {
	t := boot.t
	for _, refused := range [][3]string{{"customImage: node", "customImage: other", "immutable"}, {"replicas: 3", "replicas: 2", "even number"}} {
		if err := boot.tryApply(edited(t, "cluster.yaml", refused[0], refused[1])); err == nil || !strings.Contains(err.Error(), refused[2]) {
			t.Errorf("%s gave %v, want an error with %q", refused[1], err, refused[2])
		}
	}

	first := boot.awaitMachines(nil, 0)
	boot.apply("cluster.yaml", "clusterConfiguration:\n", "clusterConfiguration:\n      etcd: {local: {extraArgs: [{name: log-level, value: debug}]}}\n")
	second := boot.awaitMachines(first, 2)
	var configs bootstrapv1.KubeadmConfigList
	check(t, boot.List(t.Context(), &configs, client.HasLabels{clusterv1.MachineControlPlaneLabel}))
	for _, config := range configs.Items {
		if etcd := config.Spec.ClusterConfiguration.Etcd; etcd.External.IsDefined() || len(etcd.Local.ExtraArgs) != 1 {
			t.Errorf("KubeadmConfig %s is stored with etcd %+v", config.Name, etcd)
		}
	}
	boot.apply("cluster.yaml")
	boot.awaitMachines(second, 2)
}

func aFailureDomainRollsTheWorkers(boot cluster) {
	t := boot.t
	before := boot.awaitMachines(nil, 0)
	var deployments clusterv1.MachineDeploymentList
	check(t, boot.List(t.Context(), &deployments))
	check(t, boot.Patch(t.Context(), &deployments.Items[0], client.RawPatch(types.MergePatchType, []byte(`{"spec":{"template":{"spec":{"failureDomain":"east"}}}}`))))
	boot.awaitMachines(before, 3)
}

func uninstallingTheNetworkStopsTheNodes(boot, one cluster) {
	t := boot.t
	kind, _ := schema.ParseKindArg(helmRelease)
	release := simulator.Object(*kind)
	release.SetNamespace("default")
	release.SetName("network")
	check(t, boot.Delete(t.Context(), release))
	eventually(t, "the Nodes to lose their network", func() error {
		if pods.AwaitNetwork(t.Context(), one) == nil {
			return errors.New("one is ready")
		}
		return nil
	})
}

// awaitMachines waits for five ready and up-to-date machines, of which kept were there before.
func (c cluster) awaitMachines(before sets.Set[string], kept int) sets.Set[string] {
	c.t.Helper()
	var names sets.Set[string]
	eventually(c.t, fmt.Sprintf("5 machines, %d of them old", kept), func() error {
		var machines clusterv1.MachineList
		if err := c.List(c.t.Context(), &machines); err != nil {
			return err
		}
		names = sets.New[string]()
		for _, machine := range machines.Items {
			for _, condition := range []string{clusterv1.MachineReadyCondition, clusterv1.MachineUpToDateCondition} {
				if !meta.IsStatusConditionTrue(machine.Status.Conditions, condition) {
					return fmt.Errorf("machine %s: %v", machine.Name, meta.FindStatusCondition(machine.Status.Conditions, condition))
				}
			}
			names.Insert(machine.Name)
		}
		if names.Len() != 5 || names.Intersection(before).Len() != kept {
			return fmt.Errorf("the machines are %v", sets.List(names))
		}
		return nil
	})
	return names
}
