apiVersion: apps/v1
kind: Deployment
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: commatrix-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: commatrix-controller
    # The pod is on the pod network and has no hostPort, so it adds nothing to the matrix.
    spec:
      serviceAccountName: commatrix-controller
      enableServiceLinks: false
      # Time to undo a rollout. Were it killed sooner, the nodes would do that themselves.
      terminationGracePeriodSeconds: 180
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: controller
          image: localhost/commatrix-tests:dev
          command: [/usr/bin/commatrix-controller]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 150Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: commatrix-controller
  namespace: commatrix-controller
  labels:
    app.kubernetes.io/name: commatrix-controller
spec:
  selector:
    app.kubernetes.io/name: commatrix-controller
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
