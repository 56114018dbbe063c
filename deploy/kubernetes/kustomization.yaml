# Three nodes. They need a Secret called warren, and an image: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - services.yaml
  - statefulset.yaml
  - disruption-budget.yaml

labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: warren

# The map's name follows its content, so a change restarts the nodes one by one.
configMapGenerator:
  - name: warren
    files: [rabbitmq.conf]

images:
  - name: warren
    newTag: local
