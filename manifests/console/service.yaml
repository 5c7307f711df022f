apiVersion: v1
kind: Service
metadata:
  name: commatrix-console
  namespace: commatrix-console
  annotations:
    # The service CA makes this Secret, and renews it.
    service.beta.openshift.io/serving-cert-secret-name: commatrix-console-tls
spec:
  selector:
    app.kubernetes.io/name: commatrix-console
  ports:
    - {name: https, port: 9443, targetPort: https}
