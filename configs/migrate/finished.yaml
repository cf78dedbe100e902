# Ends what bitnami.yaml or pravega.yaml allows for the sake of Apache's members.
settings:
  reconfigEnabled: true
  zabkeeper.sessionPasswords: secret
  zabkeeper.openReconfig: false
