apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warpsight-router
spec:
  replicas: 2 # each needs a Service below, and a place in the engine's --router
  podManagementPolicy: Parallel
  serviceName: warpsight-router
  selector:
    matchLabels: {app.kubernetes.io/name: warpsight-router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warpsight-router}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 330 # the pause before the stop, and the drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: warpsight-router}
      containers:
        - name: router
          image: warpsight
          command: [/usr/local/bin/warpsight, router]
          args:
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:2112
            - --client-key-file=/etc/warpsight/client
            - --admin-key-file=/etc/warpsight/admin
            - --agent-key-file=/etc/warpsight/agent
            - --drain-timeout=5m
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 2112}
          readinessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 5 # a new router knows no replica until the agents have pushed
            periodSeconds: 2
            timeoutSeconds: 5 # a busy node must not take both routers out
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5} # SIGTERM closes the port, so the Service must let go first
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi} # large request bodies alone may take 512 MiB
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/warpsight, readOnly: true}
      volumes:
        - name: keys
          secret:
            secretName: warpsight-keys
            defaultMode: 0440
            items:
              - {key: client, path: client}
              - {key: admin, path: admin}
              - {key: agent, path: agent}
---
# Callers use this one.
apiVersion: v1
kind: Service
metadata:
  name: warpsight-router
spec:
  selector: {app.kubernetes.io/name: warpsight-router}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Agents push to every router, also before it is ready. A Service for each keeps its address
# across restarts, where a headless one would wait for DNS caches.
apiVersion: v1
kind: Service
metadata:
  name: warpsight-router-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: warpsight-router-0}
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: warpsight-router-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: warpsight-router-1}
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warpsight-router
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warpsight-router}
