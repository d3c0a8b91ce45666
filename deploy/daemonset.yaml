# dwell on every node. Build the image from Dockerfile, set its name and Pyroscope's URL below, and:
#
#   kubectl create secret generic dwell --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dwell
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dwell}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dwell}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: dwell
          image: registry.example.com/dwell:latest
          args:
            - serve
            # Every address of the pod: IPv4, IPv6 or both.
            - "--listen=[::]:9747"
            - --token-file=/etc/dwell/secret/token
            - --pyroscope-url=http://pyroscope:4040
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: http, containerPort: 9747}
          # Besides BPF, this gives it the node's cgroup namespace, from which the labels come.
          securityContext: {privileged: true}
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 30
          volumeMounts:
            - {name: history, mountPath: /var/lib/dwell}
            - {name: secret, mountPath: /etc/dwell/secret, readOnly: true}
            # The names of the files in these two give the names of pods and containers.
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: history
          hostPath: {path: /var/lib/dwell, type: DirectoryOrCreate}
        - name: secret
          secret: {secretName: dwell, defaultMode: 256}
        - name: container-logs
          hostPath: {path: /var/log/containers}
        - name: pod-logs
          hostPath: {path: /var/log/pods}
