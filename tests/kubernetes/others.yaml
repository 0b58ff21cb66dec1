# Objects with no pods.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {team: web, kubernetes.io/description: Read by the web server}
data: {a: first, 404.html: "${X:-y}"}
binaryData: {logo: /9j/4A==}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {a: hunter2, b: "other\nlines\n"}
---
apiVersion: v1
kind: Secret
metadata: {name: store}
data: {keystore: /u3+7QAAAAI=, hint: b2xkLWhpbnQ=}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{name: https, port: 443, targetPort: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, ports: [{port: 5432}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: db}
subsets: [{addresses: [{ip: 10.1.0.7}], ports: [{port: 5432}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations: {team: web, nginx.ingress.kubernetes.io/ssl-redirect: "false"}
spec:
  ingressClassName: edge
  tls: [{hosts: [shop.example], secretName: tls}]
  rules:
    - host: shop.example
      http: {paths: [{path: /shop, pathType: Prefix, backend: {service: {name: web, port: {number: 443}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edge, labels: {tier: outer}, annotations: {ingressclass.kubernetes.io/is-default-class: "false"}}
spec: {controller: example.com/edge}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: fence}
spec:
  podSelector: {}
  egress: [{}]
  ingress:
    - from: [{namespaceSelector: {}}, {podSelector: {}}, {ipBlock: {cidr: 10.2.0.0/16}}]
      ports: [{port: 8443}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, labels: {budget: tight}}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [only-this], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{kind: User, name: grace}, {kind: ServiceAccount, name: web, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "shop:viewer"}
rules: [{apiGroups: [""], resources: [pods, nodes], verbs: [watch, get]}, {nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "shop:viewer"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "shop:viewer"}
subjects: [{kind: Group, name: auditors}, {kind: User, name: linus}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec:
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteMany]
  nfs: {server: files.example, path: /archive}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, labels: {backup: weekly}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: disks.example.com
parameters: {csi.storage.k8s.io/fstype: xfs}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com, labels: {vendor: acme}}
spec: {attachRequired: false}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
description: For the shop
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox, labels: {isolation: strong}}
handler: sandbox
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 50Gi}}]}
---
apiVersion: v1
kind: ResourceQuota
# The provider waits for a controller after a change to the limits, so the test edits the label.
metadata: {name: quota, labels: {owner: finance}}
spec: {hard: {count/leases.coordination.k8s.io: "77"}}
---
# No such objects exist, so the two webhooks are never called.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checks}
webhooks:
  - name: checks.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: shop, name: absent, path: /check}, caBundle: bGluZSAxCmxpbmUgMgo=}
    rules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: fixes}
webhooks:
  - name: fixes.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: shop, name: absent, path: /fix}}
    objectSelector: {matchLabels: {fix: "yes"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: services.serving.example.com}
spec:
  group: serving.example.com
  scope: Namespaced
  names: {plural: services, kind: Service}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                colour: {type: string}
                weight: {type: number}
                steps: {type: array, items: {type: object, properties: {run: {type: string}}}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: serving.example.com/v1
kind: Service
metadata: {name: web}
spec: {colour: teal, weight: 0.25, steps: [{run: "b ${1}"}, {run: a}], extra: {for: [1, two], "a.b": {}}}
