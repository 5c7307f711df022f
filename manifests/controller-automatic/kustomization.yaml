# The controller, with the role that it also needs for "reconcile: Automatic".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../controller, rbac.yaml]
