# Joins what the shards of search.yaml have found, finished or not, into /night/merged. Its log is the summary.
apiVersion: batch/v1
kind: Job
metadata:
  name: mvcheck-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: mvcheck
          image: mvcheck:0.1.0
          args: [merge]
          env:
            - name: NIGHTLY_OUT
              value: /night
          resources:
            limits:
              cpu: "1"
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
            - name: night
              mountPath: /night
      volumes:
        - name: night
          persistentVolumeClaim:
            claimName: mvcheck
