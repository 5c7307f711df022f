# The plugin for OpenShift's web console, and its backend. docs/guides/console.md says how to install it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, networkpolicy.yaml, deployment.yaml, service.yaml, consoleplugin.yaml]
