# Runs the suite from inside the cluster, as the account of rbac-suite.yaml. It puts a firewall on every node for the
# run. docs/guides/prow.md says how to get the image there, and the results out.
apiVersion: batch/v1
kind: Job
metadata:
  name: commatrix-tests
  namespace: commatrix
spec:
  # A second try would hide a failure.
  backoffLimit: 0
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    # The pod is on the pod network and has no hostPort, so it adds nothing to the matrix.
    spec:
      serviceAccountName: suite
      restartPolicy: Never
      # Deleting the Job starts the teardown, which on OpenShift waits for the pools to roll back.
      terminationGracePeriodSeconds: 1800
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: suite
          image: localhost/commatrix-tests:dev
          args: [run-in-pod, "--suite=validation,firewall,e2e"]
          resources:
            requests: {cpu: 100m, memory: 200Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
