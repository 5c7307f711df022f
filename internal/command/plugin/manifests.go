package plugin

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/commatrix-tests/commatrix-tests/manifests"
)

// builtImage is the name that "make image" gives, and that the manifests have.
const builtImage = "localhost/commatrix-tests:dev"

var imageName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/:@-]*$`)

func newManifests() *cobra.Command {
	var (
		image                 string
		automatic, monitoring bool
	)
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print the objects that install the controller",
		Long: `Print the objects that install the controller, which keeps the policy's status true and has metrics.
It changes no rule unless it has the role of --automatic, and the policy says "reconcile: Automatic".`,
		Example: "  oc commatrix manifests --image registry.example.com/commatrix-tests:v1 --monitoring | oc apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !imageName.MatchString(image) {
				return fmt.Errorf("--image %q is not the name of an image", image)
			}
			folders := []string{"controller"}
			if automatic {
				folders = append(folders, "controller-automatic")
			}
			if monitoring {
				folders = append(folders, "controller-monitoring")
			}
			text, err := objectsIn(folders)
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), strings.ReplaceAll(text, builtImage, image))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&image, "image", builtImage, "The controller's `image`, as you have pushed it")
	cmd.Flags().BoolVar(&automatic, "automatic", false, "Add the role with which it can roll rules out")
	cmd.Flags().BoolVar(&monitoring, "monitoring", false, "Add a ServiceMonitor and alert rules, for Prometheus' operator")
	return cmd
}

// objectsIn joins the files that the folders' kustomizations list.
func objectsIn(folders []string) (text string, _ error) {
	for _, folder := range folders {
		var kustomization struct{ Resources []string }
		list, err := manifests.Files.ReadFile(path.Join(folder, "kustomization.yaml"))
		if err == nil {
			err = yaml.Unmarshal(list, &kustomization)
		}
		if err != nil {
			return "", err
		}
		for _, name := range kustomization.Resources {
			if path.Ext(name) == ".yaml" { // and not the folder that it builds on
				objects, err := manifests.Files.ReadFile(path.Join(folder, name))
				if err != nil {
					return "", err
				}
				text += "---\n" + strings.TrimPrefix(string(objects), "---\n")
			}
		}
	}
	return text, nil
}
