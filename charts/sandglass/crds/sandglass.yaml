# Generated from crds/src by `cargo xtask generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: executions.sandglass.dev
spec:
  group: sandglass.dev
  names:
    categories:
    - sandglass
    kind: Execution
    plural: executions
    singular: execution
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.language
      name: Language
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .status.exitCode
      name: Exit
      type: integer
    - jsonPath: .status.duration
      name: Duration
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.caller
      name: Caller
      priority: 1
      type: string
    - jsonPath: .status.pod
      name: Pod
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One run of one program, in a sandbox of its own.
        properties:
          spec:
            description: One run of one program, in a sandbox of its own. Only `cancel` can change after creation.
            properties:
              additionalFiles:
                description: Files to put in the working directory for this run only.
                items:
                  description: A file beside the program.
                  properties:
                    content:
                      description: The file's text.
                      maxLength: 1048576
                      type: string
                    filename:
                      description: A path relative to the working directory.
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - content
                  - filename
                  type: object
                maxItems: 100
                type: array
              background:
                description: |-
                  Lets the run take up to `limits.maxBackgroundSeconds`, while the workspace's other runs go on. Its output
                  is written into the status as it comes, and its result is kept for at least an hour.
                type: boolean
              caller:
                description: Who asked. Only the gateway may set it.
                maxLength: 320
                minLength: 1
                nullable: true
                type: string
              cancel:
                default: false
                description: Set it to true to stop the run.
                type: boolean
              code:
                description: The program, which reaches the sandbox byte for byte.
                maxLength: 1048576
                minLength: 1
                type: string
              entrypointFilename:
                description: The name of the file that holds `code`. The Runner has a default.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              environmentNames:
                description: The names of the caller's environment variables. Their values travel in a short-lived Secret.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
              keepSeconds:
                description: Keeps the finished Execution for at least this long, ahead of the usual retention.
                format: uint32
                maximum: 31536000.0
                minimum: 1.0
                nullable: true
                type: integer
              language:
                description: A Runner's name or one of its aliases, in any letter case.
                maxLength: 63
                minLength: 1
                type: string
              memoryMb:
                description: The memory limit in MiB. Anything but the Runner's default needs a new Pod, which takes longer.
                format: uint32
                maximum: 1048576.0
                minimum: 1.0
                nullable: true
                type: integer
              mode:
                default: Run
                description: '`Run` runs the code. `Check` only parses or compiles it.'
                enum:
                - Run
                - Check
                type: string
              network:
                default: false
                description: |-
                  Whether the program may reach the network, which an administrator must have allowed. For a caller with
                  egress rule sets, that is their hosts.
                type: boolean
              packages:
                description: Packages to install first, such as `polars>=1` or `npm:lodash@4`. They last as long as the workspace.
                items:
                  maxLength: 256
                  type: string
                maxItems: 64
                type: array
              session:
                description: |-
                  Runs in the interpreter that is kept for this workspace and language. `Keep` continues it or
                  starts one, `Reset` starts a new one, and `End` ends it without running the code.
                enum:
                - Keep
                - Reset
                - End
                - null
                nullable: true
                type: string
              startTimeoutSeconds:
                description: |-
                  How long to wait for a sandbox before the outcome is `Unavailable`. The default is what
                  the run leaves of 55 seconds, and at least the chart value `limits.startTimeoutSeconds`.
                format: uint32
                maximum: 600.0
                minimum: 1.0
                nullable: true
                type: integer
              stdin:
                description: Standard input. The program sees end of file after it, or at once without it.
                maxLength: 1048576
                nullable: true
                type: string
              streamOutput:
                default: false
                description: Whether to write the output so far into the status while the program runs.
                type: boolean
              timeoutSeconds:
                description: How long the program may run. Waiting for a sandbox does not count.
                format: uint32
                maximum: 86400.0
                minimum: 1.0
                nullable: true
                type: integer
              user:
                description: Which of the caller's users asked. Each has workspaces, sessions and limits of their own.
                maxLength: 256
                minLength: 1
                nullable: true
                type: string
              variables:
                description: A JSON object whose members become variables. It is text, so that no number is rounded on the way.
                maxLength: 1048576
                nullable: true
                type: string
              workspace:
                description: The workspace that `/data` holds. Without one, `/data` starts empty and is not kept.
                nullable: true
                properties:
                  baseUrl:
                    description: |-
                      The gateway's address as the caller knows it, such as `https://sandglass.example.com`.
                      `FILE_BASE_URL` starts with it.
                    maxLength: 2048
                    nullable: true
                    type: string
                  fresh:
                    description: Says that the id was just made up, so there is nothing to load.
                    type: boolean
                  id:
                    description: The conversation's id.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - id
                type: object
            required:
            - code
            - language
            type: object
          status:
            description: What became of the run. It never changes once `outcome` is set.
            nullable: true
            properties:
              completionTime:
                description: When the run ended.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: '`Complete` is true once the run has ended in any way. Its reason is the outcome.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              cpuMs:
                description: CPU time of the program, in milliseconds.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              diagnostics:
                description: Why the code did not parse or compile.
                items:
                  description: One complaint of a parser or compiler.
                  properties:
                    column:
                      description: Counted from 1, or 0 if unknown.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    line:
                      description: Counted from 1, or 0 if unknown.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    message:
                      description: What is wrong.
                      type: string
                  required:
                  - column
                  - line
                  - message
                  type: object
                type: array
              duration:
                description: The same for people to read, such as `1.2s`.
                nullable: true
                type: string
              durationMs:
                description: How long the program ran, in milliseconds.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              exitCode:
                description: The program's exit code, if it exited.
                format: int32
                nullable: true
                type: integer
              fileCount:
                description: How many files the run added or changed in all.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              files:
                description: |-
                  Workspace files that the run added or changed, but for symbolic links and those in `folders`: the 100
                  nearest to the top, or fewer if their names are long.
                items:
                  description: Something that the run left in the file store.
                  properties:
                    name:
                      description: Its name within the workspace.
                      type: string
                    size:
                      description: Its size in bytes.
                      format: uint64
                      minimum: 0.0
                      type: integer
                  required:
                  - name
                  - size
                  type: object
                type: array
              folders:
                description: Up to 20 folders whose changed files are not listed, as they are too many or a tool's own, like `.git`.
                items:
                  description: A folder in which the run added or changed files.
                  properties:
                    fileCount:
                      description: How many files the run added or changed in it, at any depth.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    name:
                      description: Its name within the workspace.
                      type: string
                    size:
                      description: Their size in bytes.
                      format: uint64
                      minimum: 0.0
                      type: integer
                  required:
                  - fileCount
                  - name
                  - size
                  type: object
                type: array
              imageDigest:
                description: The image that ran, as the node identifies it. Absent if the node had not reported it yet.
                nullable: true
                type: string
              isolation:
                description: What was proven about the Pod before it was given the code.
                nullable: true
                properties:
                  gvisor:
                    description: The kernel was gVisor.
                    type: boolean
                  networkNamespace:
                    description: The program had a network namespace of its own, with only loopback in it.
                    type: boolean
                  networkPolicy:
                    description: A probe showed the NetworkPolicy in force. It is tried only without `networkNamespace`.
                    type: boolean
                  nonRoot:
                    description: The user was not root.
                    type: boolean
                  readOnlyRoot:
                    description: The root file system was read-only.
                    type: boolean
                  runtimeClass:
                    description: 'The Pod''s RuntimeClass, or `unsafe: none` if the installation runs without one.'
                    type: string
                required:
                - gvisor
                - networkNamespace
                - networkPolicy
                - nonRoot
                - readOnlyRoot
                - runtimeClass
                type: object
              memoryBytes:
                description: Peak resident memory of the program's largest process, in bytes.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              message:
                description: The cause of the outcome, or anything else that the caller should know.
                nullable: true
                type: string
              outcome:
                description: |-
                  How the run ended. The code did not run after `CompileError`, `Rejected` or `Unavailable`,
                  and may have after `Cancelled` or `Lost`.
                enum:
                - Ok
                - Error
                - Signalled
                - CompileError
                - TimedOut
                - OutOfMemory
                - OutOfDisk
                - Cancelled
                - Rejected
                - Unavailable
                - Lost
                - null
                nullable: true
                type: string
              packages:
                description: 'The packages that the run installed, or asked for and found: the first 100.'
                items:
                  description: An installed library or program.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    version:
                      description: Its version.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              phase:
                description: '`Running` means that a Pod was claimed, so the code may have been delivered.'
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - null
                nullable: true
                type: string
              plan:
                description: The limits and the workspace version that the run was started with. Written with the claim.
                nullable: true
                properties:
                  installSeconds:
                    description: The time limit of installing, for a run that asked for packages.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  memoryMb:
                    description: The Pod's memory limit, in MiB.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  outputChars:
                    description: How many characters of each stream the status holds.
                    format: uint
                    minimum: 0.0
                    type: integer
                  packagesVersion:
                    description: The version of the conversation's packages that the run was given, if it can install any.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  timeoutSeconds:
                    description: The program's time limit.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  workspaceEpoch:
                    description: The version at which that workspace had last been erased, if it ever was. Links to the run's files carry it.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  workspaceVersion:
                    description: The version of the workspace that the run was given, if it has one.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                required:
                - memoryMb
                - outputChars
                - timeoutSeconds
                type: object
              pod:
                description: The Pod, in the sandbox namespace. It is removed after the run.
                nullable: true
                type: string
              queuedMs:
                description: How long the run waited for a sandbox, in milliseconds.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              retryAfterSeconds:
                description: With `Unavailable` from overload, when another try is likely to be admitted.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              runner:
                description: The Runner that served the run.
                nullable: true
                type: string
              session:
                description: What became of the kept interpreter, for a run that asked for one.
                nullable: true
                properties:
                  alive:
                    description: The next run will have the state of this one.
                    type: boolean
                  continued:
                    description: The run had the state of earlier runs.
                    type: boolean
                required:
                - alive
                - continued
                type: object
              signal:
                description: The signal that ended the program, such as `SIGSEGV`.
                nullable: true
                type: string
              slowTransfer:
                description: The last copying of files that took more than 5 seconds. It is set while that is still going on.
                enum:
                - FilesIn
                - FilesOut
                - null
                nullable: true
                type: string
              startTime:
                description: When a Pod was claimed.
                format: date-time
                nullable: true
                type: string
              stderr:
                description: Standard error, cut in the same way.
                nullable: true
                type: string
              stderrBytes:
                description: How many bytes the program wrote to standard error.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              stderrFile:
                description: The workspace's saved copy of standard error, when that was cut.
                nullable: true
                properties:
                  name:
                    description: Its name within the workspace.
                    type: string
                  size:
                    description: Its size in bytes.
                    format: uint64
                    minimum: 0.0
                    type: integer
                required:
                - name
                - size
                type: object
              stdout:
                description: 'Standard output as UTF-8. Past the limit: its head, a marker and its tail.'
                nullable: true
                type: string
              stdoutBytes:
                description: How many bytes the program wrote to standard output.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              stdoutFile:
                description: The workspace's saved copy of standard output, when that was cut.
                nullable: true
                properties:
                  name:
                    description: Its name within the workspace.
                    type: string
                  size:
                    description: Its size in bytes.
                    format: uint64
                    minimum: 0.0
                    type: integer
                required:
                - name
                - size
                type: object
              truncated:
                description: Whether either stream was cut.
                nullable: true
                type: boolean
            type: object
        required:
        - spec
        title: Execution
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec
          message: the spec is immutable apart from cancel, which cannot be taken back
          rule: has(self.status) && (!has(oldSelf.status) || size(dyn(self.status)) > size(dyn(oldSelf.status))) || (self.spec.cancel || !oldSelf.spec.cancel) && self.spec.language == oldSelf.spec.language && self.spec.code == oldSelf.spec.code && self.spec.mode == oldSelf.spec.mode && self.spec.network == oldSelf.spec.network && self.spec.streamOutput == oldSelf.spec.streamOutput && has(self.spec.stdin) == has(oldSelf.spec.stdin) && (!has(self.spec.stdin) || self.spec.stdin == oldSelf.spec.stdin) && has(self.spec.variables) == has(oldSelf.spec.variables) && (!has(self.spec.variables) || self.spec.variables == oldSelf.spec.variables) && has(self.spec.additionalFiles) == has(oldSelf.spec.additionalFiles) && (!has(self.spec.additionalFiles) || self.spec.additionalFiles == oldSelf.spec.additionalFiles) && has(self.spec.entrypointFilename) == has(oldSelf.spec.entrypointFilename) && (!has(self.spec.entrypointFilename) || self.spec.entrypointFilename == oldSelf.spec.entrypointFilename) && has(self.spec.timeoutSeconds) == has(oldSelf.spec.timeoutSeconds) && (!has(self.spec.timeoutSeconds) || self.spec.timeoutSeconds == oldSelf.spec.timeoutSeconds) && has(self.spec.startTimeoutSeconds) == has(oldSelf.spec.startTimeoutSeconds) && (!has(self.spec.startTimeoutSeconds) || self.spec.startTimeoutSeconds == oldSelf.spec.startTimeoutSeconds) && has(self.spec.memoryMb) == has(oldSelf.spec.memoryMb) && (!has(self.spec.memoryMb) || self.spec.memoryMb == oldSelf.spec.memoryMb) && has(self.spec.packages) == has(oldSelf.spec.packages) && (!has(self.spec.packages) || self.spec.packages == oldSelf.spec.packages) && has(self.spec.environmentNames) == has(oldSelf.spec.environmentNames) && (!has(self.spec.environmentNames) || self.spec.environmentNames == oldSelf.spec.environmentNames) && has(self.spec.workspace) == has(oldSelf.spec.workspace) && (!has(self.spec.workspace) || self.spec.workspace == oldSelf.spec.workspace) && has(self.spec.session) == has(oldSelf.spec.session) && (!has(self.spec.session) || self.spec.session == oldSelf.spec.session) && has(self.spec.background) == has(oldSelf.spec.background) && (!has(self.spec.background) || self.spec.background == oldSelf.spec.background) && has(self.spec.caller) == has(oldSelf.spec.caller) && (!has(self.spec.caller) || self.spec.caller == oldSelf.spec.caller) && has(self.spec.user) == has(oldSelf.spec.user) && (!has(self.spec.user) || self.spec.user == oldSelf.spec.user) && has(self.spec.keepSeconds) == has(oldSelf.spec.keepSeconds) && (!has(self.spec.keepSeconds) || self.spec.keepSeconds == oldSelf.spec.keepSeconds)
        - fieldPath: .spec.environmentNames
          message: environmentNames is set only by the gateway
          rule: has(self.status) || has(self.spec.caller) || !has(self.spec.environmentNames)
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runners.sandglass.dev
spec:
  group: sandglass.dev
  names:
    categories:
    - sandglass
    kind: Runner
    plural: runners
    singular: runner
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.warm
      name: Warm
      type: integer
    - jsonPath: .status.target
      name: Target
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A language that Executions can ask for.
        properties:
          spec:
            description: 'A language: its image, how to run it, its limits and its pools. The Runner''s name is the language''s.'
            properties:
              aliases:
                description: Other names for the language.
                items:
                  type: string
                maxItems: 16
                type: array
              canary:
                description: A program that prints `42`. It is run at an interval, and the `Canary` condition has the result.
                maxLength: 4096
                minLength: 1
                nullable: true
                type: string
              check:
                description: |-
                  Parses the code without running it, ahead of every run. If it fails, the outcome is `CompileError`.
                  In this and the next two commands, `{file}` stands for the entry point's path.
                items:
                  type: string
                maxItems: 64
                minItems: 1
                nullable: true
                type: array
              compile:
                description: Compiles the code, into `/tmp`. If it fails, the outcome is `CompileError`.
                items:
                  type: string
                maxItems: 64
                minItems: 1
                nullable: true
                type: array
              description:
                description: What a model should know to write for this Runner. `list_runners` shows it.
                maxLength: 2048
                nullable: true
                type: string
              entrypoint:
                description: The default name of the file that holds the code, such as `main.py`.
                maxLength: 255
                pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                type: string
              env:
                additionalProperties:
                  type: string
                description: Environment variables for the program.
                type: object
              extensions:
                description: File extensions, without the dot, that tell a snippet's or a file's language.
                items:
                  type: string
                maxItems: 16
                type: array
              hasSupervisor:
                default: false
                description: Says that the image has `/usr/local/bin/sandglass-supervisor`. If not, an init container supplies it.
                type: boolean
              hints:
                description: Advice for failures that are known by their output. The first that matches is given.
                items:
                  description: Advice for a failed run.
                  properties:
                    message:
                      description: The advice. `{packages}` stands for the names of the Runner's packages.
                      maxLength: 1024
                      type: string
                    stderrContains:
                      description: The hint applies if standard error contains any of these.
                      items:
                        type: string
                      maxItems: 16
                      minItems: 1
                      type: array
                    withoutNetwork:
                      default: false
                      description: Limits the hint to runs without network.
                      type: boolean
                  required:
                  - message
                  - stderrContains
                  type: object
                maxItems: 32
                type: array
              image:
                description: The image. It must work as user 1000 on a read-only root.
                maxLength: 512
                minLength: 1
                type: string
              imagePullPolicy:
                description: As in a Pod.
                nullable: true
                pattern: ^(Always|IfNotPresent|Never)$
                type: string
              install:
                description: Packages that each Pod installs before it is ready, written as in an Execution's `packages`.
                items:
                  maxLength: 256
                  type: string
                maxItems: 64
                type: array
              installer:
                description: How packages are installed, where there is a mirror. Without it, this language cannot install any.
                nullable: true
                properties:
                  command:
                    description: Installs what the file `$SANDGLASS_INSTALL` lists.
                    items:
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                  env:
                    additionalProperties:
                      type: string
                    description: Environment variables with which programs find what is installed.
                    type: object
                  hints:
                    description: Advice for callers who may install. It is tried before the Runner's own.
                    items:
                      description: Advice for a failed run.
                      properties:
                        message:
                          description: The advice. `{packages}` stands for the names of the Runner's packages.
                          maxLength: 1024
                          type: string
                        stderrContains:
                          description: The hint applies if standard error contains any of these.
                          items:
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                        withoutNetwork:
                          default: false
                          description: Limits the hint to runs without network.
                          type: boolean
                      required:
                      - message
                      - stderrContains
                      type: object
                    maxItems: 32
                    type: array
                  indexes:
                    description: The indexes that it can install from. A package without `pypi:` or `npm:` before it is from the first.
                    items:
                      description: A kind of package index.
                      enum:
                      - pypi
                      - npm
                      type: string
                    maxItems: 2
                    minItems: 1
                    type: array
                required:
                - command
                - indexes
                type: object
              launcher:
                description: 'In place of the three above: a command that starts ahead of the call and speaks the launcher protocol.'
                items:
                  type: string
                maxItems: 64
                minItems: 1
                nullable: true
                type: array
              packages:
                description: What is installed, for callers to read.
                items:
                  description: An installed library or program.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    version:
                      description: Its version.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
              pools:
                description: Started Pods to keep. The first pool is the default. With none, every run waits for a new Pod.
                items:
                  description: Started, unused Pods. Its size follows recent demand, between `min` and `max`.
                  properties:
                    args:
                      description: Added to the launcher's command.
                      items:
                        type: string
                      type: array
                    imports:
                      description: Code that imports one of these modules prefers this pool. When it is empty, the default one serves.
                      items:
                        type: string
                      type: array
                    max:
                      description: The largest size.
                      format: uint32
                      maximum: 1000.0
                      minimum: 0.0
                      type: integer
                    min:
                      description: The size when nothing is running.
                      format: uint32
                      maximum: 1000.0
                      minimum: 0.0
                      type: integer
                    name:
                      description: Unique within the Runner.
                      maxLength: 16
                      pattern: ^[a-z0-9]([a-z0-9-]*[a-z0-9])?$
                      type: string
                  required:
                  - max
                  - min
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: min is larger than max
                    rule: self.min <= self.max
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              resources:
                default:
                  cpuMillis: 500
                  memoryMb: 256
                description: Each sandbox's limits.
                properties:
                  cpuMillis:
                    default: 500
                    description: CPU, in thousandths of a core.
                    format: uint32
                    maximum: 64000.0
                    minimum: 100.0
                    type: integer
                  memoryMb:
                    default: 256
                    description: Memory in MiB, unless the run asks for another amount.
                    format: uint32
                    maximum: 1048576.0
                    minimum: 64.0
                    type: integer
                type: object
              run:
                description: Runs the code.
                items:
                  type: string
                maxItems: 64
                minItems: 1
                nullable: true
                type: array
              sessions:
                default: false
                description: Says that the launcher can keep its interpreter between runs.
                type: boolean
              summary:
                description: |-
                  One line for the description of `execute_code`, which has room for little: what is installed, and the
                  one or two things that a model must know.
                maxLength: 512
                nullable: true
                type: string
              variables:
                default: Json
                description: |-
                  How programs get their variables, for callers to read: `Native` ones of the language, or
                  `Json` in the file that `SANDGLASS_VARIABLES` names.
                enum:
                - Native
                - Json
                type: string
              version:
                description: The language's version, for callers to read.
                nullable: true
                type: string
            required:
            - entrypoint
            - image
            type: object
            x-kubernetes-validations:
            - message: set either run or launcher
              rule: has(self.run) != has(self.launcher)
            - message: 'check and compile go with run: a launcher does both itself'
              rule: has(self.run) || !(has(self.check) || has(self.compile))
            - message: install needs an installer
              rule: has(self.installer) || !has(self.install) || size(self.install) == 0
          status:
            description: How the Runner's pools are doing.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  `Ready` says whether sandboxes start. Its reason is `Available`, `Starting`, `NoCapacity`,
                  `PodRefused`, `ImageUnavailable`, `StartFailed` or `IsolationFailed`. `Canary` has the result of
                  the last canary. `AdmissionPaused` is there while new Executions are refused to protect etcd.
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation that this status describes.
                format: int64
                type: integer
              pools:
                default: []
                description: The same, for each pool.
                items:
                  description: How one pool is doing.
                  properties:
                    name:
                      description: The pool's name.
                      type: string
                    target:
                      description: How many there should be.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    warm:
                      description: Pods that are ready for a run.
                      format: uint32
                      minimum: 0.0
                      type: integer
                  required:
                  - name
                  - target
                  - warm
                  type: object
                type: array
              target:
                default: 0
                description: How many there should be.
                format: uint32
                minimum: 0.0
                type: integer
              warm:
                default: 0
                description: Pods that are ready for a run, over all pools.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: Runner
        type: object
        x-kubernetes-validations:
        - message: a Runner's name is at most 40 characters
          rule: size(self.metadata.name) <= 40
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: erasures.sandglass.dev
spec:
  group: sandglass.dev
  names:
    categories:
    - sandglass
    kind: Erasure
    plural: erasures
    singular: erasure
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.caller
      name: Caller
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'Erases a conversation or a user: its runs, sessions, links, packages and files. Their calls are held back while it exists. The operator deletes it when the work is done, so that no name is left.'
        properties:
          spec:
            description: What to erase. It cannot change after creation.
            properties:
              caller:
                description: The caller. Leave it out for what was made with kubectl.
                maxLength: 320
                minLength: 1
                nullable: true
                type: string
              conversation:
                description: 'The one conversation to erase: the user''s, or without `user` the caller''s own.'
                maxLength: 256
                minLength: 1
                nullable: true
                type: string
              namespace:
                description: The namespace of the caller's Executions.
                maxLength: 63
                minLength: 1
                type: string
              user:
                description: One of the caller's users. Without `conversation`, all that is theirs is erased.
                maxLength: 256
                minLength: 1
                nullable: true
                type: string
            required:
            - namespace
            type: object
            x-kubernetes-validations:
            - message: the spec is immutable
              rule: self == oldSelf
            - message: name a user, a conversation or both
              rule: has(self.user) || has(self.conversation)
        required:
        - spec
        title: Erasure
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: preparations.sandglass.dev
spec:
  group: sandglass.dev
  names:
    kind: Preparation
    plural: preparations
    singular: preparation
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a Pod that holds a conversation's files ahead of its next run. The gateway makes one after an upload. The operator deletes it at once, and may ignore it.
        properties:
          spec:
            description: The workspace to prepare for.
            properties:
              owner:
                description: |-
                  Whose workspace it is. An upload link does not say, and then only Pods that are already prepared for it are
                  brought up to date.
                nullable: true
                properties:
                  caller:
                    description: The caller. Leave it out for a workspace of Executions that are made with kubectl.
                    maxLength: 320
                    minLength: 1
                    nullable: true
                    type: string
                  conversation:
                    description: The conversation's id.
                    maxLength: 256
                    minLength: 1
                    type: string
                  namespace:
                    description: The namespace of the caller's Executions.
                    maxLength: 63
                    minLength: 1
                    type: string
                  user:
                    description: One of the caller's users.
                    maxLength: 256
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - conversation
                - namespace
                type: object
              workspace:
                description: The workspace's id in the file store.
                pattern: ^[0-9a-f]{40,60}$
                type: string
            required:
            - workspace
            type: object
        required:
        - spec
        title: Preparation
        type: object
    served: true
    storage: true
