# The local cluster's changes to the chart's defaults. There are few, so that what is tested is what ships.

gateway:
  # One node's proxy learns of a stopping Pod quickly, and the tests restart the gateway often.
  shutdownDelaySeconds: 1
  auth:
    # Lets a test make a caller of its own without a restart.
    serviceAccounts: {enabled: true}

sessions:
  enabled: true

allowances:
  # Tests of limits create these namespaces.
  namespaces:
    test-narrow: {languages: [bash], maxMemoryMb: 256, maxTimeoutSeconds: 5}
    test-memory: {languages: [bash], maxMemoryMb: 200, totalMemoryMb: 400}
    test-sessions: {sessions: 1}
    test-rate: {runsPerMinute: 2}
    test-storage: {storageMb: 1}
    test-serial: {concurrentRuns: 1, queuedRuns: 2}
    test-users:
      requireUser: true
      storageMb: 3
      backgroundRuns: 2
      perUser: {storageMb: 2, sessions: 1, backgroundRuns: 1, maxBackgroundSeconds: 90}
    test-turns: {concurrentRuns: 1}
