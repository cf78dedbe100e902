# The values that every cluster of pravega's operator needs. pravega.jq finds the others. See docs/migrate/pravega.md.
persistence:
  claimName: data
  mountPath: /data
  dataDir: /data
podSecurityContext:
  # The operator's pods write as root, also below a directory that already has the right group.
  fsGroupChangePolicy: Always
settings:
  # Sessions can go back only with passwords that Apache can check.
  zabkeeper.sessionPasswords: apache
  # The scripts in the operator's pods change the membership without logging in.
  zabkeeper.openReconfig: true
