# For "sonobuoy run --plugin", not for kubectl. It puts a firewall on every node for the run. See docs/guides/prow.md.
sonobuoy-config:
  driver: Job
  plugin-name: commatrix
  result-format: junit
  # An e2e command's own JUnit has flakes, which the suite has already judged.
  result-files: [junit_commatrix.xml]
podSpec:
  containers: []
  serviceAccountName: sonobuoy-serviceaccount
  restartPolicy: Never
  # "sonobuoy delete" starts the teardown, which on OpenShift waits for the pools to roll back.
  terminationGracePeriodSeconds: 1800
  nodeSelector:
    kubernetes.io/os: linux
spec:
  name: plugin
  image: localhost/commatrix-tests:dev
  args:
    - run-in-pod
    - --suite=validation,firewall,e2e
    # That spec only informs, and to Sonobuoy every failure is one of the run.
    - --skip=every required documented port is in use
  resources:
    requests: {cpu: 100m, memory: 200Mi}
  securityContext:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    - {name: results, mountPath: /tmp/sonobuoy/results}
