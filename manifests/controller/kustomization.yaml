# The controller, with the roles that it needs to watch. docs/reference/controller.md says how to install it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [commatrix.openshift.io_firewallpolicies.yaml, namespace.yaml, rbac.yaml, deployment.yaml]
