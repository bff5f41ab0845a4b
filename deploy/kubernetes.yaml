# Three nodes on a PostgreSQL that you provide, behind a Service inside the cluster.
#
# UNTESTED: no cluster has run this file. It fits the schemas of Kubernetes 1.30 and 1.37, and its commands, variables,
# settings and probes were run outside a container. The image, scheduling, volumes, limits and the Service were not.
#
# It needs your image's name, the Secret `toolcell` and a first key. docs/deploying.md has the steps.

apiVersion: v1
kind: ConfigMap
metadata:
  name: toolcell
data:
  toolcell.toml: |
    # For the memory limit of 6 GiB.
    [capacity]
    memory = "1GiB"
    tenant_memory = "512MiB"

    [instances]
    memory = "512MiB"
    session_memory = "512MiB"

    [streams]
    memory = "512MiB"
    tenant_memory = "256MiB"

    [compiler]
    memory = "1GiB"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcell
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: toolcell }
  template:
    metadata:
      labels: { app.kubernetes.io/name: toolcell }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before the stop, [http] shutdown_grace of 30 seconds, and time to write the last audit records.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: toolcell }
      initContainers:
        # A node needs its database, and a key in it. The first key is made in here, so that no log has it.
        - name: first-key
          image: &image registry.example.com/toolcell:0.1.0
          command:
            - sh
            - -c
            - |
              trap 'exit 1' TERM
              pause=0
              until toolcell keys list | grep -q .; do
                echo 'waiting for the database and a first key'
                pause=5
                sleep 2
              done
              # Ending at once could kill `keys create` before it has printed the key.
              sleep "$pause"
          env:
            - &database
              name: TOOLCELL_DATABASE
              valueFrom:
                secretKeyRef: { name: toolcell, key: TOOLCELL_DATABASE }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 256Mi }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: toolcell
          image: *image
          env:
            - *database
            - name: TOOLCELL_CREDENTIALS_KEY
              valueFrom:
                secretKeyRef: { name: toolcell, key: TOOLCELL_CREDENTIALS_KEY }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # Not /readyz: a node that is restarted while its database is down does not come back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 10
          lifecycle:
            # A node stops listening at SIGTERM, which can come before the Service has let go of it.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 6Gi }
            limits: { memory: 6Gi }
          securityContext: *confined
          volumeMounts:
            - { name: settings, mountPath: /etc/toolcell, readOnly: true }
            - { name: state, mountPath: /var/lib/toolcell }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: toolcell }
        # The compile cache takes up to 1.5 GiB. Nothing here need outlive the pod.
        - name: state
          emptyDir: { sizeLimit: 2Gi }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: toolcell
spec:
  selector: { app.kubernetes.io/name: toolcell }
  # A session lives on one node.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcell
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: toolcell }
