# Argo CD health checks for Kubestow's custom resources. Merge them into Argo CD's settings:
#   kubectl patch configmap argocd-cm -n argocd --type merge --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.kubestow.io_NodePool: &ready |
    if obj.metadata.deletionTimestamp ~= nil then
      return {status = "Progressing", message = "It is being deleted, and waits for its nodes to go"}
    end
    local ready, trouble = nil, nil
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      if condition.type == "Ready" then
        ready = condition
      elseif condition.status == "False" then
        trouble = trouble or condition
      end
    end
    if ready == nil or (ready.observedGeneration or obj.metadata.generation) ~= obj.metadata.generation then
      return {status = "Progressing", message = "The controller has not reported on it yet"}
    end
    if ready.reason == "NotLookedUp" then
      return {status = "Progressing", message = ready.message}
    end
    if ready.status ~= "True" then
      return {status = "Degraded", message = ready.message}
    end
    -- A pause, a broken node or a failed dry run is shown. It fails no sync, which may be what mends it.
    return {status = "Healthy", message = (trouble or ready).message}
  resource.customizations.health.kubestow.io_EC2NodeClass: *ready
  resource.customizations.health.kubestow.io_ClusterAPINodeClass: *ready
  resource.customizations.health.kubestow.io_NodeClaim: |
    local phase = (obj.status or {}).phase or "Pending"
    if phase == "Ready" and obj.metadata.deletionTimestamp == nil then
      return {status = "Healthy", message = phase}
    end
    return {status = "Progressing", message = phase}
  resource.customizations.health.kubestow.io_Migration: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The controller has not reported on it yet"}
    end
    local health = {Completed = "Healthy", Reversed = "Healthy", Stopped = "Suspended", Blocked = "Degraded"}
    return {status = health[status.phase or ""] or "Progressing", message = status.message}
  resource.customizations.health.kubestow.io_ConsolidationReport: |
    local outcome = (obj.status or {}).outcome or "Running"
    if outcome == "Running" then
      return {status = "Progressing", message = outcome}
    end
    return {status = "Healthy", message = outcome}
