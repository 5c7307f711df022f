package mco

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_5"
	igntypes "github.com/coreos/ignition/v2/config/v3_5/types"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/commatrix-tests/commatrix-tests/test/lab/internal/openshift"
)

const prefix = "machineconfiguration.openshift.io/"

var configKind = metav1.TypeMeta{APIVersion: mcfgv1.GroupVersion.String(), Kind: "MachineConfig"}

// selects is false for an empty selector too, as it is to the real operator.
func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !parsed.Empty() && parsed.Matches(labels.Set(set))
}

// render merges the configs that a pool selects, and returns the result and the pool's spec.configuration for it.
func render(pool mcfgv1.MachineConfigPool, all []mcfgv1.MachineConfig) (
	rendered mcfgv1.MachineConfig, target mcfgv1.MachineConfigPoolStatusConfiguration, err error,
) {
	configs := slices.DeleteFunc(slices.Clone(all), func(config mcfgv1.MachineConfig) bool {
		return !selects(pool.Spec.MachineConfigSelector, config.Labels)
	})
	if len(configs) == 0 {
		return rendered, target, fmt.Errorf("no MachineConfigs found matching selector %s",
			metav1.FormatLabelSelector(pool.Spec.MachineConfigSelector))
	}
	slices.SortFunc(configs, func(a, b mcfgv1.MachineConfig) int { return cmp.Compare(a.Name, b.Name) })
	var inherited, own []mcfgv1.MachineConfig
	for _, config := range configs {
		target.Source = append(target.Source,
			corev1.ObjectReference{APIVersion: configKind.APIVersion, Kind: configKind.Kind, Name: config.Name})
		if config.Labels[prefix+"role"] == openshift.Worker {
			inherited = append(inherited, config)
		} else {
			own = append(own, config)
		}
	}
	if rendered.Spec, err = merge(append(inherited, own...)); err != nil {
		return rendered, target, err
	}
	content, err := json.Marshal(rendered.Spec)
	hash := sha256.Sum256(content)
	// The name depends on the content alone, so a rollback returns to the old name.
	target.Name = fmt.Sprintf("rendered-%s-%x", pool.Name, hash[:16])
	rendered.TypeMeta, rendered.Name = configKind, target.Name
	rendered.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(&pool, mcfgv1.GroupVersion.WithKind("MachineConfigPool")),
	}
	return rendered, target, err
}

// merge lets later configs win.
func merge(configs []mcfgv1.MachineConfig) (spec mcfgv1.MachineConfigSpec, err error) {
	merged := emptyIgnition()
	for _, config := range configs {
		parsed, err := parse(config)
		if err != nil {
			return spec, err
		}
		for i := range parsed.Storage.Files {
			// Otherwise plain contents would inherit the compression of the file that they replace.
			contents := &parsed.Storage.Files[i].Contents
			contents.Compression = cmp.Or(contents.Compression, new(""))
		}
		merged = ignition.Merge(merged, parsed)
		spec.OSImageURL = cmp.Or(config.Spec.OSImageURL, spec.OSImageURL)
		spec.KernelType = cmp.Or(config.Spec.KernelType, spec.KernelType)
		spec.KernelArguments = append(spec.KernelArguments, config.Spec.KernelArguments...)
		spec.Extensions = append(spec.Extensions, config.Spec.Extensions...)
		spec.FIPS = spec.FIPS || config.Spec.FIPS
	}
	spec.Config.Raw, err = json.Marshal(merged)
	return spec, err
}

func emptyIgnition() igntypes.Config {
	return igntypes.Config{Ignition: igntypes.Ignition{Version: igntypes.MaxVersion.String()}}
}

func parse(config mcfgv1.MachineConfig) (igntypes.Config, error) {
	if len(config.Spec.Config.Raw) == 0 {
		return emptyIgnition(), nil
	}
	parsed, report, err := ignition.ParseCompatibleVersion(config.Spec.Config.Raw)
	if err != nil {
		return parsed, fmt.Errorf("parsing the Ignition config of %s failed: %w: %s",
			config.Name, err, strings.TrimSpace(report.String()))
	}
	return parsed, nil
}
