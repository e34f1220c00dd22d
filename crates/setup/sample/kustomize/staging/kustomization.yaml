namePrefix: staging-
resources:
  - ../base
replicas:
  - name: cache
    count: 1
