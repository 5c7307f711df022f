apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: commatrix-controller
  endpoints:
    - port: metrics
