# Objects with pods. Most leave unset the fields that the provider would write as zeros.
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
imagePullSecrets: [{name: registry}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tokenless}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app.kubernetes.io/name: web}
  annotations: {deployment.kubernetes.io/revision: "4"}
spec:
  selector: {matchLabels: {app: web}}
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata:
      labels: {app: web}
      annotations: {kubectl.kubernetes.io/default-container: web}
    spec:
      serviceAccountName: web
      terminationGracePeriodSeconds: 0
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      tolerations: [{key: pool, value: web, effect: NoSchedule}, {operator: Exists}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 10
              podAffinityTerm: {topologyKey: zone, namespaceSelector: {}, labelSelector: {matchLabels: {app: web}}}
      topologySpreadConstraints:
        - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}}
      initContainers: [{name: sidecar, image: "proxy:1", restartPolicy: Always}]
      containers:
        - name: web
          image: web:1
          args: [--zone, b, "", --alpha, "${HOME}", "<<EOT", "one\ntwo\n"]
          ports: [{containerPort: 8080, name: http}, {containerPort: 53, protocol: UDP}]
          env:
            - {name: Z, value: "%{if}"}
            - {name: EMPTY}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: a}}}
          envFrom: [{configMapRef: {name: settings}}]
          resources: {limits: {cpu: "1", memory: 1Gi}, requests: {cpu: 250m}}
          securityContext: {capabilities: {drop: [ALL]}}
          readinessProbe: {httpGet: {path: /, port: http, httpHeaders: [{name: X, value: y}]}}
          livenessProbe: {grpc: {port: 9000}, periodSeconds: 20}
          volumeMounts: [{name: settings, mountPath: /etc/web}, {name: tmp, mountPath: /tmp}]
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: settings, defaultMode: 0440, items: [{key: a, path: a, mode: 0400}]}}
        - name: mixed
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - secret: {name: keys}
              - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
---
# The provider's own type has no place for `sleep`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: sleeper}
spec:
  selector: {matchLabels: {app: sleeper}}
  template:
    metadata: {labels: {app: sleeper}}
    spec:
      containers: [{name: main, image: "sleeper:1", lifecycle: {preStop: {sleep: {seconds: 5}}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  replicas: 3
  selector: {matchLabels: {app: db}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}
  template:
    metadata: {labels: {app: db}}
    spec:
      serviceAccountName: tokenless
      containers: [{name: db, image: "db:1"}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  updateStrategy: {type: OnDelete}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      hostPID: true
      containers: [{name: agent, image: "agent:1", securityContext: {privileged: true}}]
      volumes: [{name: logs, hostPath: {path: /var/log}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: legacy}
spec:
  selector: {app: legacy}
  template:
    metadata: {labels: {app: legacy}}
    spec: {containers: [{name: main, image: "legacy:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: 0 3 * * *
  timeZone: Europe/Oslo
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: "report:1", securityContext: {runAsUser: 0}}]
---
# Its own type would limit the failures of each index to none.
apiVersion: batch/v1
kind: CronJob
metadata: {name: indexed}
spec:
  schedule: 0 4 * * *
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 3
      template: {spec: {restartPolicy: Never, containers: [{name: part, image: "indexed:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 17
  template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:1"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: shell, labels: {owner: margaret}}
spec:
  serviceAccountName: web
  containers: [{name: shell, image: "shell:1"}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
  behavior: {scaleUp: {stabilizationWindowSeconds: 45}}
