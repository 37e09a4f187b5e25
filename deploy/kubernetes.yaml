apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels:
      app: api
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app: api
    spec:
      # More than the grace plus the 2 s margin. The delay makes a preStop sleep needless.
      terminationGracePeriodSeconds: 120
      containers:
        - name: api
          image: api:1
          ports:
            - name: http
              containerPort: 3000
          envFrom:
            # Holds REDIS_URL and DATABASE_URL.
            - secretRef:
                name: api
          env:
            - name: SHUTDOWN_GRACE_MS
              value: '115000'
            - name: SHUTDOWN_DELAY_MS
              value: '5000'
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /livez
              port: http
            initialDelaySeconds: 30
