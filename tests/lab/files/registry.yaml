version: 0.1
log:
  level: error
storage:
  filesystem:
    rootdirectory: /hub/registry
  maintenance:
    # Its files are links into the build cache.
    readonly:
      enabled: true
    uploadpurging:
      enabled: false
http:
  addr: :5000
