# The account has no role, and the pod no token: every request is made with that of the user who asks.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: commatrix-console
  namespace: commatrix-console
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: commatrix-console
  namespace: commatrix-console
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: commatrix-console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: commatrix-console
    # The pod is on the pod network and has no hostPort, so it adds nothing to the matrix.
    spec:
      serviceAccountName: commatrix-console
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, and then the minute that a request in flight may take.
      terminationGracePeriodSeconds: 70
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: serve
          image: localhost/commatrix-tests:dev
          command: [/usr/bin/oc-commatrix]
          args:
            - serve
            - --console
            - --tls-cert-file=/etc/commatrix/tls/tls.crt
            - --tls-private-key-file=/etc/commatrix/tls/tls.key
            - --server=https://kubernetes.default.svc
            - --certificate-authority=/etc/commatrix/api/ca.crt
          ports:
            - {name: https, containerPort: 9443}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 10
          lifecycle:
            # Connections still arrive until every node has taken the pod out of the Service.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 10m, memory: 50Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tls, mountPath: /etc/commatrix/tls, readOnly: true}
            - {name: api, mountPath: /etc/commatrix/api, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: commatrix-console-tls}}
        - {name: api, configMap: {name: kube-root-ca.crt}}
