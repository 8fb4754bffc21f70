# For Linux 6.10 and later; older kernels take SYS_ADMIN instead. The engine gets these too, and
# Kubernetes gives added capabilities only to root.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: warpsight-engine
      spec:
        template:
          spec:
            containers:
              - name: engine
                env:
                  - {name: WARPSIGHT_EBPF, value: "on"}
                securityContext:
                  capabilities: {add: [BPF, PERFMON]}
