# Two small OpenAPI documents: a few built-in types, and a custom kind.
paths:
  /objects: {patch: {requestBody: {content: {application/strategic-merge-patch+json: {}}}}}
components:
  schemas:
    ObjectMeta:
      properties:
        name: &text {type: string}
        labels: &map {type: object, additionalProperties: *text}
        annotations: *map
        finalizers: {x-kubernetes-patch-strategy: merge, x-kubernetes-list-type: set}
    Quantity: {}
    Deployment:
      x-kubernetes-group-version-kind: [{kind: Deployment}]
      properties: {metadata: &metadata {$ref: ObjectMeta}, spec: {default: {}, allOf: [{$ref: DeploymentSpec}]}}
    DeploymentSpec:
      properties:
        replicas: {}
        strategy: {default: {}, $ref: DeploymentStrategy, x-kubernetes-patch-strategy: retainKeys}
        selector: {x-kubernetes-map-type: atomic, x-kubernetes-patch-strategy: replace}
        pod: {$ref: PodSpec}
    DeploymentStrategy: {properties: {type: *text, rollingUpdate: {$ref: RollingUpdateDeployment}}}
    RollingUpdateDeployment: {properties: {maxSurge: {}}}
    PodSpec:
      properties:
        affinity: {properties: {nodeAffinity: {}}}
        env:
          items: {$ref: EnvVar}
          x-kubernetes-patch-strategy: merge
          x-kubernetes-patch-merge-key: name
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
        limits: {additionalProperties: {$ref: Quantity}}
        probes: {items: {$ref: Probe}}
    EnvVar: {properties: {name: *text, value: *text, valueFrom: {}}}
    Probe: {properties: {periodSeconds: {}}}
    Service:
      x-kubernetes-group-version-kind: [{kind: Service}]
      properties: {metadata: *metadata, spec: {$ref: ServiceSpec}}
    ServiceSpec:
      properties:
        type: *text
        ports:
          items: {$ref: ServicePort}
          x-kubernetes-patch-strategy: merge
          x-kubernetes-patch-merge-key: port
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [port, protocol]
    ServicePort: {properties: {name: *text, port: {default: 0}, protocol: {default: TCP}}}
    Secret:
      x-kubernetes-group-version-kind: [{kind: Secret}]
      properties: {metadata: *metadata, data: {additionalProperties: {type: string, format: byte}}}
    ClusterRole:
      x-kubernetes-group-version-kind: [{kind: ClusterRole}, {kind: RoleBinding}]
      properties: {metadata: *metadata}
---
components:
  schemas:
    io.k8s.apimachinery.ObjectMeta: {properties: {annotations: {additionalProperties: {}}}}
    invalid.example.Route:
      x-kubernetes-group-version-kind: [{kind: Route}]
      properties:
        metadata: {$ref: io.k8s.apimachinery.ObjectMeta}
        spec:
          additionalProperties: true
          properties:
            backends: {items: {properties: {scheme: {default: https}}}}
