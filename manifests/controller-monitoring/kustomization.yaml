# What Prometheus' operator needs to scrape the controller and to alert. Apply it beside either of the others.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [servicemonitor.yaml, alerts.yaml]
