# A campaign in eight shards. An evicted pod's successor resumes from the volume. docs/campaigns.md has the commands.
# It needs Kubernetes 1.29, or 1.28 with the feature gate JobBackoffLimitPerIndex.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mvcheck
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mvcheck-search
spec:
  completionMode: Indexed
  # The number of shards is also in `args`.
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Findings or bad usage: another try would give the same. A failure of the script itself is 4.
      - action: FailIndex
        onExitCodes:
          operator: In
          values: [1, 2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: mvcheck
          # Built from deploy/Containerfile, and pushed to where your cluster can pull it.
          image: mvcheck:0.1.0
          args: [sim, sqlite, "$(SHARD)/8"]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            # Not left to the date, or a pod that starts after midnight would have other seeds.
            - name: NIGHTLY_SEEDS
              value: 1000000000..2000000000
            - name: NIGHTLY_SECONDS
              value: "3600"
            - name: NIGHTLY_OUT
              value: /night
          # mvcheck runs a job for each core of the limit. seekdb needs 600 MB more for each.
          resources:
            limits:
              cpu: "2"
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
