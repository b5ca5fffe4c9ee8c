# Three replicas before a Service named app, on a PostgreSQL that you already have.
# It needs Kubernetes 1.30. Validated, but not yet run.
#   kubectl create secret generic bartizan --from-literal=PGPASSWORD=... \
#     --from-literal=BARTIZAN_ADMIN_TOKEN="$(openssl rand -hex 24)"
#   kubectl port-forward deployment/bartizan 8481    # the dashboard
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bartizan
spec:
  replicas: 3
  selector:
    matchLabels: { app: bartizan }
  template:
    metadata:
      labels: { app: bartizan }
    spec:
      # The pause below, `timeouts.drain`, and the last events.
      terminationGracePeriodSeconds: 45
      securityContext: { runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532 }
      containers:
        - name: bartizan
          image: registry.example/bartizan:0.2.0 # built from packaging/Dockerfile
          args:
            - serve
            - --upstream=http://app:3000
            - --listen=0.0.0.0:8480
            - --admin=0.0.0.0:8481
            - --database=postgres://bartizan@postgres/bartizan
            - --trusted-proxy=10.0.0.0/8 # your ingress's addresses
            - --log-format=json
          envFrom:
            - secretRef: { name: bartizan }
          ports:
            - { name: http, containerPort: 8480 }
            - { name: admin, containerPort: 8481 }
          # Neither probe asks the database: a replica protects without it.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # until the Service has stopped sending here
          resources:
            requests: { cpu: 250m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: bartizan
spec:
  selector: { app: bartizan }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bartizan
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: bartizan }
