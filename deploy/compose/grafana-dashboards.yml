apiVersion: 1
providers:
  - name: warren
    type: file
    options:
      path: /etc/dashboards
