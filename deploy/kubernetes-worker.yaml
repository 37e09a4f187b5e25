apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      # More than the grace plus the 2 s margin. A worker has no balancer, and so no delay.
      terminationGracePeriodSeconds: 120
      containers:
        - name: worker
          image: api:1
          command: [node, dist/apps/api/main.worker.js]
          ports:
            - name: probes
              containerPort: 9000
          envFrom:
            # Holds REDIS_URL and DATABASE_URL.
            - secretRef:
                name: api
          env:
            - name: SHUTDOWN_GRACE_MS
              value: '115000'
          # A rollout stops an old worker only once a new one has booted.
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /livez
              port: probes
            initialDelaySeconds: 30
