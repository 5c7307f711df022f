apiVersion: console.openshift.io/v1
kind: ConsolePlugin
metadata:
  name: commatrix
spec:
  displayName: Communication matrix
  backend:
    type: Service
    service: {name: commatrix-console, namespace: commatrix-console, port: 9443, basePath: /}
  proxy:
    - alias: backend
      authorization: UserToken
      endpoint:
        type: Service
        service: {name: commatrix-console, namespace: commatrix-console, port: 9443}
