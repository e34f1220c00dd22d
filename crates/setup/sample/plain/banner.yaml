apiVersion: v1
kind: ConfigMap
metadata:
  name: banner
data:
  text: Everything must go
