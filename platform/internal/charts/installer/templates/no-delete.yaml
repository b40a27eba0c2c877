# Deleting the system namespace would take the operator and the records of its releases.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pilotlight-no-delete
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {platform.cozystack.io/no-delete: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}
  validations:
    - expression: "false"
      messageExpression: >-
        'the namespace is protected; to delete it, first run: kubectl label namespace ' +
        oldObject.metadata.name + ' platform.cozystack.io/no-delete-'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pilotlight-no-delete
spec:
  policyName: pilotlight-no-delete
  validationActions: [Deny]
