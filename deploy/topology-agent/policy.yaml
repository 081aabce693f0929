# Confines each agent to its own node's object. Needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubestow-topology-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:kubestow-topology-agent'
  variables:
    - name: ownNode
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: target
      expression: "(request.operation == 'DELETE' ? oldObject : object).metadata.?name.orValue('')"
  validations:
    - expression: variables.ownNode != ''
      reason: Forbidden
      message: the topology agent must use the token of a pod that is bound to a node
    - expression: variables.target == variables.ownNode
      reason: Forbidden
      messageExpression: "'the topology agent on ' + variables.ownNode + ' may write only the object of that name'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubestow-topology-agent
spec:
  policyName: kubestow-topology-agent
  validationActions: [Deny]
