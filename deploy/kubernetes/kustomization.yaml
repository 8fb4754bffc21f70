# Make the Secret warpsight-keys first; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - router.yaml
  - engine.yaml
components:
  - monitoring # needs the Prometheus Operator
  # - ebpf
images:
  # Your build of the target `warpsight` in deploy/Dockerfile. No image is published.
  - name: warpsight
    newName: registry.example/warpsight
    newTag: devel
