# Bind your cloud identity for the bucket to both. On EKS, for example:
#   annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::ACCOUNT:role/deadpan"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deadpan
---
# Apart, because KubeRay gives the head's account the autoscaler's rights over pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deadpan-head
