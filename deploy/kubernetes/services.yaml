# Gives each node a name that outlasts its address. Nodes must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: warren-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: prometheus, port: 15692, targetPort: prometheus}
---
# For clients: the nodes that are ready.
apiVersion: v1
kind: Service
metadata:
  name: warren
spec:
  ports:
    - {name: amqp, port: 5672, targetPort: amqp}
    - {name: streams, port: 5552, targetPort: streams}
    - {name: management, port: 15672, targetPort: management}
  # A login to the console is good on one node.
  sessionAffinity: ClientIP
