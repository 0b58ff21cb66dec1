AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: furrow runs OpenTofu and Terraform for a team, with no server to keep

Metadata:
  cfn-lint:
    config:
      # It checks the empty defaults of SubnetIds and SecurityGroupIds, which InVpc keeps from use.
      ignore_checks: [W1033]

Parameters:
  RunnerImage:
    Type: String
    MinLength: 1
    Description: >-
      ECR address of the image that renders, plans and applies: the one built from
      infra/Dockerfile, or your own on top of it.
  Timeout:
    Type: Number
    Default: 900
    MinValue: 30
    MaxValue: 1800
    Description: Seconds that a render, plan or apply may take on Lambda. Slower work goes to CodeBuild.
  Memory:
    Type: Number
    Default: 3008
    MinValue: 1024
    MaxValue: 10240
    Description: Megabytes for a render, plan or apply. New accounts may be limited to 3008.
  Concurrency:
    Type: Number
    Default: 20
    MinValue: 2
    MaxValue: 1000
    Description: How many renders, how many plans and how many applies may run at once on Lambda.
  TenantIsolation:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether Lambda keeps runs of different workspaces and kinds on different machines. Turn it
      off only where Lambda lacks it, because a process that one run leaves can then meet any other.
  UploadsCreateWorkspaces:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether an upload under an unknown name creates that workspace.
  PublicGateway:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether forges can deliver webhooks to the stack. Without it, furrow asks each connected
      repository for news once a minute.
  FrontDoor:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether the command, the engines and the dashboard can reach the stack with a token or a sign-in.
  FrontDoorDomain:
    Type: String
    Default: ""
    AllowedPattern: "([a-z0-9.-]+(:[0-9]+)?)?"
    Description: A domain of your own that leads to the front door, such as furrow.example.com. Empty takes the API's.
  OidcIssuer:
    Type: String
    Default: ""
    Description: The OpenID provider that people sign in at. Without one, the front door takes only tokens.
  OidcClientId:
    Type: String
    Default: ""
    Description: What that provider calls furrow.
  OidcSecretParameter:
    Type: String
    Default: ""
    AllowedPattern: "(/[A-Za-z0-9_./-]+)?"
    Description: The name of an SSM SecureString with that client's secret, starting with /. Empty for a public client.
  OidcGroupsClaim:
    Type: String
    Default: groups
    MinLength: 1
    Description: The claim that lists a person's groups.
  WorkspaceRoles:
    Type: CommaDelimitedList
    Default: "*"
    Description: ARN patterns of the roles that workspaces may use. Each role must also trust the workers.
  PublishStateTargets:
    Type: CommaDelimitedList
    Default: ""
    Description: >-
      Object ARN patterns that publish_state may write, such as arn:aws:s3:::shared/states/*.
      The artifacts bucket is always allowed under _published/.
  VpcId:
    Type: String
    Default: ""
    Description: The VPC of SubnetIds. Empty runs the workers outside any VPC.
  SubnetIds:
    Type: String
    Default: ""
    Description: Private subnets for the workers, comma-separated, with a route to AWS and to your providers.
  SecurityGroupIds:
    Type: String
    Default: ""
    Description: Security groups for the workers, comma-separated.
  EventBus:
    Type: String
    Default: default
    AllowedPattern: "[A-Za-z0-9._-]+"
    Description: The name of the EventBridge bus, in this account and region, that gets furrow's events.
  Notifications:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to make an SNS topic for waiting plans, failures, drift and alarms.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 90, 180, 365, 731, 3653]
    Description: How long furrow's own logs are kept. The logs of runs are in the state bucket.

Rules:
  NetworkIsWholeOrAbsent:
    Assertions:
      - AssertDescription: Give VpcId, SubnetIds and SecurityGroupIds together, or none of them.
        Assert: !Or
          - !And
            - !Equals [!Ref VpcId, ""]
            - !Equals [!Ref SubnetIds, ""]
            - !Equals [!Ref SecurityGroupIds, ""]
          - !And
            - !Not [!Equals [!Ref VpcId, ""]]
            - !Not [!Equals [!Ref SubnetIds, ""]]
            - !Not [!Equals [!Ref SecurityGroupIds, ""]]
  SignInIsWhole:
    RuleCondition: !Not [!Equals [!Ref OidcIssuer, ""]]
    Assertions:
      - AssertDescription: OidcIssuer needs OidcClientId and FrontDoor=true.
        Assert: !And [!Not [!Equals [!Ref OidcClientId, ""]], !Equals [!Ref FrontDoor, "true"]]

Conditions:
  HasDoor: !Equals [!Ref FrontDoor, "true"]
  HasDomain: !Not [!Equals [!Ref FrontDoorDomain, ""]]
  HasSignIn: !And [!Condition HasDoor, !Not [!Equals [!Ref OidcIssuer, ""]]]
  HasClientSecret: !Not [!Equals [!Ref OidcSecretParameter, ""]]
  InVpc: !Not [!Equals [!Ref VpcId, ""]]
  HasTenants: !Equals [!Ref TenantIsolation, "true"]
  IsPublic: !Equals [!Ref PublicGateway, "true"]
  Notifies: !Equals [!Ref Notifications, "true"]
  PublishesElsewhere: !Not [!Equals [!Join ["", !Ref PublishStateTargets], ""]]

Globals:
  Function:
    # A saved plan is bound to its providers' digests, so Lambda and CodeBuild share one architecture.
    Architectures: [x86_64]
    # Workers wake one another, and Lambda would otherwise cut the chain after 16 hops.
    RecursiveLoop: Allow
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        FURROW_STACK_NAME: !Ref AWS::StackName
        FURROW_EVENT_BUS: !Ref EventBus
        FURROW_TABLE: !Ref Table
        FURROW_UPLOADS_BUCKET: !Ref UploadsBucket
        FURROW_ARTIFACTS_BUCKET: !Ref ArtifactsBucket
        FURROW_STATE_BUCKET: !Ref StateBucket
        FURROW_PLAN_QUEUE_URL: !Ref PlanQueue
        FURROW_APPLY_QUEUE_URL: !Ref ApplyQueue
        FURROW_SYNC_QUEUE_URL: !Ref SyncQueue
        FURROW_DASHBOARD_URL: !If
          - HasSignIn
          - !If [HasDomain, !Sub "https://${FrontDoorDomain}", !GetAtt DoorApi.ApiEndpoint]
          - ""

Resources:
  # Storage. It outlives the stack, because it is the only record of what was made.

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: {SSEEnabled: true}

  UploadsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    # S3 tests the notification's destination when it creates the bucket.
    DependsOn: UploadsQueuePolicy
    Properties:
      # The queue's policy must name this bucket before it exists, so the name is computed.
      BucketName: !Sub
        - furrow-uploads-${Id}
        - Id: !Select [2, !Split [/, !Ref AWS::StackId]]
      NotificationConfiguration:
        QueueConfigurations:
          - Event: s3:ObjectCreated:*
            Queue: !GetAtt UploadsQueue.Arn
      VersioningConfiguration: {Status: Enabled}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - Id: unfinished-uploads
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          # An upload holds in clear what its release seals, and is not read again once it is rendered.
          - Id: rendered-uploads
            Status: Enabled
            ExpirationInDays: 90
            NoncurrentVersionExpiration: {NoncurrentDays: 30}

  UploadsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref UploadsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt UploadsBucket.Arn, !Sub "${UploadsBucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  ArtifactsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: {Status: Enabled}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - Id: unfinished-uploads
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          - Id: pruned
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true

  ArtifactsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref ArtifactsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt ArtifactsBucket.Arn, !Sub "${ArtifactsBucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  StateBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: {Status: Enabled}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - Id: unfinished-uploads
            Status: Enabled
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}
          - Id: pruned
            Status: Enabled
            NoncurrentVersionExpiration: {NoncurrentDays: 30}
            ExpiredObjectDeleteMarker: true
          - Id: deleted-sealed-parts
            Status: Enabled
            Prefix: sealed/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: cleared-plans
            Status: Enabled
            Prefix: plans/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
            ExpiredObjectDeleteMarker: true
          - Id: staged-bodies
            Status: Enabled
            Prefix: staged/
            ExpirationInDays: 1
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: evicted-tools
            Status: Enabled
            Prefix: tools/
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
            ExpiredObjectDeleteMarker: true
          - Id: tools-of-previews
            Status: Enabled
            Prefix: preview-tools/
            ExpirationInDays: 14
            NoncurrentVersionExpiration: {NoncurrentDays: 1}
          - Id: old-schemas
            Status: Enabled
            Prefix: tools/schemas/
            ExpirationInDays: 90

  StateBucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref StateBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt StateBucket.Arn, !Sub "${StateBucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Apart, so that what a run prints cannot reach the alarms.
  RunnerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  # Queues. A repeated message changes nothing, so visibility lasts no longer than Lambda demands,
  # and a dead worker's message returns as early as it can.

  UploadsQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: !Ref Timeout
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt UploadsDeadLetters.Arn
        maxReceiveCount: 5

  UploadsDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  UploadsQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref UploadsQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: s3.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt UploadsQueue.Arn
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}
              ArnEquals:
                aws:SourceArn: !Sub
                  - arn:${AWS::Partition}:s3:::furrow-uploads-${Id}
                  - Id: !Select [2, !Split [/, !Ref AWS::StackId]]

  PlanQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      ContentBasedDeduplication: true
      SqsManagedSseEnabled: true
      VisibilityTimeout: 120
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt PlanDeadLetters.Arn
        maxReceiveCount: 5

  PlanDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  ApplyQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      ContentBasedDeduplication: true
      SqsManagedSseEnabled: true
      VisibilityTimeout: 120
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt ApplyDeadLetters.Arn
        maxReceiveCount: 5

  ApplyDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # Each repository is a message group, so one function at a time has it. The sweep sends a message
  # each minute, so none is worth keeping.
  SyncQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      VisibilityTimeout: !Ref Timeout
      MessageRetentionPeriod: 3600

  # Functions, and the build that takes over work too slow for them. Lambda turns away the first call
  # of an image function that has been idle for weeks, so those with a queue get an empty one daily.

  RenderFunction:
    Type: AWS::Serverless::Function
    Properties:
      PackageType: Image
      ImageUri: !Ref RunnerImage
      ImageConfig:
        EntryPoint: [/usr/local/bin/furrow-render]
      Role: !GetAtt RenderRole.Arn
      Timeout: !Ref Timeout
      MemorySize: !Ref Memory
      EphemeralStorage: {Size: 10240}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Environment:
        Variables:
          FURROW_UPLOADS_CREATE_WORKSPACES: !Ref UploadsCreateWorkspaces
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt UploadsQueue.Arn
            BatchSize: 1
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}
        KeepActive:
          Type: Schedule
          Properties: {Schedule: rate(1 day), Input: '{"Records": []}'}

  SyncFunction:
    Type: AWS::Serverless::Function
    Properties:
      PackageType: Image
      ImageUri: !Ref RunnerImage
      ImageConfig:
        EntryPoint: [/usr/local/bin/furrow-sync]
      Role: !GetAtt SyncRole.Arn
      Timeout: !Ref Timeout
      MemorySize: 2048
      EphemeralStorage: {Size: 10240}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt SyncQueue.Arn
            BatchSize: 1
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}
        KeepActive:
          Type: Schedule
          Properties: {Schedule: rate(1 day), Input: '{"Records": []}'}

  PlanFunction:
    Type: AWS::Serverless::Function
    DependsOn: StartRunnersPolicy
    Properties:
      PackageType: Image
      ImageUri: !Ref RunnerImage
      ImageConfig:
        EntryPoint: [/usr/local/bin/furrow-plan]
      Role: !GetAtt PlanRole.Arn
      Timeout: 120
      # An approval may have to evaluate policies.
      MemorySize: 2048
      # For the engine that `furrow doctor` has it fetch.
      EphemeralStorage: {Size: 2048}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Environment:
        Variables:
          FURROW_RUNNER: !Ref RunnerFunction
          FURROW_BUILD_PROJECT: !Ref BuildProject
          FURROW_CONCURRENCY: !Ref Concurrency
          FURROW_TENANT_ISOLATION: !Ref TenantIsolation
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt PlanQueue.Arn
            BatchSize: 1
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}
        KeepActive:
          Type: Schedule
          Properties: {Schedule: rate(1 day), Input: '{"Records": []}'}

  ApplyFunction:
    Type: AWS::Serverless::Function
    DependsOn: StartRunnersPolicy
    Properties:
      PackageType: Image
      ImageUri: !Ref RunnerImage
      ImageConfig:
        EntryPoint: [/usr/local/bin/furrow-apply]
      Role: !GetAtt ApplyRole.Arn
      Timeout: 120
      # An approval may have to evaluate policies.
      MemorySize: 2048
      # For the engine that `furrow doctor` has it fetch.
      EphemeralStorage: {Size: 2048}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Environment:
        Variables:
          FURROW_RUNNER: !Ref RunnerFunction
          FURROW_BUILD_PROJECT: !Ref BuildProject
          FURROW_CONCURRENCY: !Ref Concurrency
          FURROW_TENANT_ISOLATION: !Ref TenantIsolation
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt ApplyQueue.Arn
            BatchSize: 1
            ScalingConfig: {MaximumConcurrency: !Ref Concurrency}
        KeepActive:
          Type: Schedule
          Properties: {Schedule: rate(1 day), Input: '{"Records": []}'}

  # The only function that runs users' code.
  RunnerFunction:
    Type: AWS::Serverless::Function
    Properties:
      PackageType: Image
      ImageUri: !Ref RunnerImage
      ImageConfig:
        EntryPoint: [/usr/local/bin/furrow-runner]
      Role: !GetAtt RunnerRole.Arn
      Timeout: !Ref Timeout
      MemorySize: !Ref Memory
      EphemeralStorage: {Size: 10240}
      TenancyConfig: !If [HasTenants, {TenantIsolationMode: PER_TENANT}, !Ref AWS::NoValue]
      # A ticket is spent by its first use, and furrow itself replaces a runner that does not start.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 300}
      LoggingConfig:
        LogGroup: !Ref RunnerLogs
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      Environment:
        Variables:
          FURROW_BROKER: !Ref BrokerFunction

  BrokerFunction:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/broker
      Role: !GetAtt BuildRole.Arn
      Timeout: 35
      MemorySize: 2048
      Environment:
        Variables:
          FURROW_PLAN_ROLE: !GetAtt PlanRole.Arn
          FURROW_APPLY_ROLE: !GetAtt ApplyRole.Arn

  FailedBuildsRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.codebuild]
        detail-type: [CodeBuild Build State Change]
        detail:
          project-name: [!Ref BuildProject]
          build-status: [FAILED, FAULT, STOPPED, TIMED_OUT]
      Targets:
        - {Id: broker, Arn: !GetAtt BrokerFunction.Arn}

  FailedBuildsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref BrokerFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt FailedBuildsRule.Arn

  DescribeFunction:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/describe
      Role: !GetAtt DescribeRole.Arn
      Timeout: 29
      MemorySize: 512

  ControlFunction:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/control
      Role: !GetAtt ControlRole.Arn
      Timeout: 29
      MemorySize: 2048
      # For a release's zips while they are checked.
      EphemeralStorage: {Size: 4096}

  GatewayFunction:
    Type: AWS::Serverless::Function
    Condition: IsPublic
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/gateway
      Role: !GetAtt GatewayRole.Arn
      Timeout: 9
      MemorySize: 512

  # It serves the operations of describe and control, so it has control's role, with DoorPolicy.
  DoorFunction:
    Type: AWS::Serverless::Function
    Condition: HasDoor
    DependsOn: DoorPolicy
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/door
      Role: !GetAtt ControlRole.Arn
      Timeout: 29
      MemorySize: 2048
      # For an upload while it is rendered.
      EphemeralStorage: {Size: 4096}
      Environment:
        Variables:
          FURROW_ACCOUNT: !Ref AWS::AccountId
          FURROW_DOOR_URL: !If [HasDomain, !Sub "https://${FrontDoorDomain}", !GetAtt DoorApi.ApiEndpoint]
          FURROW_OIDC_ISSUER: !Ref OidcIssuer
          FURROW_OIDC_CLIENT_ID: !Ref OidcClientId
          FURROW_OIDC_SECRET_PARAMETER: !Ref OidcSecretParameter
          FURROW_OIDC_GROUPS_CLAIM: !Ref OidcGroupsClaim

  SweepFunction:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: provided.al2023
      Handler: bootstrap
      CodeUri: dist/functions/sweep
      Role: !GetAtt SweepRole.Arn
      Timeout: 55
      MemorySize: 512
      Environment:
        Variables:
          FURROW_UPLOADS_DEAD_LETTERS_URL: !Ref UploadsDeadLetters
          FURROW_PLAN_DEAD_LETTERS_URL: !Ref PlanDeadLetters
          FURROW_APPLY_DEAD_LETTERS_URL: !Ref ApplyDeadLetters
      Events:
        Schedule:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  BuildProject:
    Type: AWS::CodeBuild::Project
    Properties:
      Description: Plans and applies that are too slow for Lambda
      ServiceRole: !GetAtt RunnerRole.Arn
      # A second try at a killed apply could create everything twice.
      AutoRetryLimit: 0
      QueuedTimeoutInMinutes: 30
      TimeoutInMinutes: 480
      Artifacts: {Type: NO_ARTIFACTS}
      Source:
        Type: NO_SOURCE
        BuildSpec: |
          version: 0.2
          phases:
            build:
              commands:
                - furrow-runner build
      Environment:
        Type: LINUX_CONTAINER
        ComputeType: BUILD_GENERAL1_SMALL
        Image: !Ref RunnerImage
        ImagePullCredentialsType: SERVICE_ROLE
        EnvironmentVariables:
          - {Name: FURROW_BROKER, Value: !Ref BrokerFunction}
          - {Name: FURROW_BUILD_MINUTES, Value: "480"}
      VpcConfig: !If
        - InVpc
        - VpcId: !Ref VpcId
          Subnets: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      LogsConfig:
        CloudWatchLogs: {Status: ENABLED, GroupName: !Ref RunnerLogs, StreamName: build}

  # The API. Each action has a path of its own, so IAM can grant them one by one.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true

  DescribeIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt DescribeFunction.Arn
      PayloadFormatVersion: "2.0"

  DescribeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /v1/{query}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${DescribeIntegration}

  MemberDescribeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: GET /member/v1/{query}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${DescribeIntegration}

  DescribePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref DescribeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  ControlIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ControlFunction.Arn
      PayloadFormatVersion: "2.0"

  ControlRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /v1/{action}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${ControlIntegration}

  MemberControlRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /member/v1/{action}
      AuthorizationType: AWS_IAM
      Target: !Sub integrations/${ControlIntegration}

  ControlPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref ControlFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # What anyone can reach. It is an API of its own, so that a flood uses up only its own throttle.

  GatewayApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: IsPublic
    Properties:
      Name: !Sub ${AWS::StackName}-gateway
      ProtocolType: HTTP

  GatewayStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: IsPublic
    Properties:
      ApiId: !Ref GatewayApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: 20, ThrottlingBurstLimit: 40}

  GatewayIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: IsPublic
    Properties:
      ApiId: !Ref GatewayApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt GatewayFunction.Arn
      PayloadFormatVersion: "2.0"

  WebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: IsPublic
    Properties:
      ApiId: !Ref GatewayApi
      RouteKey: POST /hooks/{connection}
      AuthorizationType: NONE
      Target: !Sub integrations/${GatewayIntegration}

  GatewayPermission:
    Type: AWS::Lambda::Permission
    Condition: IsPublic
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref GatewayFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${GatewayApi}/*

  DoorApi:
    Type: AWS::ApiGatewayV2::Api
    Condition: HasDoor
    Properties:
      Name: !Sub ${AWS::StackName}-door
      ProtocolType: HTTP

  DoorStage:
    Type: AWS::ApiGatewayV2::Stage
    Condition: HasDoor
    Properties:
      ApiId: !Ref DoorApi
      StageName: $default
      AutoDeploy: true
      # The dashboard is about sixty files.
      DefaultRouteSettings: {ThrottlingRateLimit: 100, ThrottlingBurstLimit: 300}

  DoorIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasDoor
    Properties:
      ApiId: !Ref DoorApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt DoorFunction.Arn
      PayloadFormatVersion: "2.0"

  DoorRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasDoor
    Properties:
      ApiId: !Ref DoorApi
      RouteKey: $default
      AuthorizationType: NONE
      Target: !Sub integrations/${DoorIntegration}

  DoorPermission:
    Type: AWS::Lambda::Permission
    Condition: HasDoor
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref DoorFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${DoorApi}/*

  # What needs a person. The sweep empties the dead-letter queues each minute, so the alarms read
  # its log, and not the depth of a queue.

  NotificationsTopic:
    Type: AWS::SNS::Topic
    Condition: Notifies

  NotificationsTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: Notifies
    Properties:
      Topics: [!Ref NotificationsTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Events
            Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref NotificationsTopic
          - Sid: Alarms
            Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref NotificationsTopic
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}

  NotificationsRule:
    Type: AWS::Events::Rule
    Condition: Notifies
    Properties:
      EventBusName: !Ref EventBus
      EventPattern:
        source: [furrow]
        detail:
          stack: [!Ref AWS::StackName]
          needs_person: [true]
      Targets:
        - {Id: topic, Arn: !Ref NotificationsTopic}

  DeadLettersMetric:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "swept" }'
      MetricTransformations:
        - {MetricNamespace: !Sub "furrow/${AWS::StackName}", MetricName: DeadLetters, MetricValue: $.dead_letters}

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function kept failing on a message. See furrow's runbook.
      Namespace: !Sub furrow/${AWS::StackName}
      MetricName: DeadLetters
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotificationsTopic], []]

  HoldsMetric:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.message = "swept" }'
      MetricTransformations:
        - {MetricNamespace: !Sub "furrow/${AWS::StackName}", MetricName: Holds, MetricValue: $.held}

  HoldsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A workspace is held until someone runs furrow recover.
      Namespace: !Sub furrow/${AWS::StackName}
      MetricName: Holds
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotificationsTopic], []]

  SweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep is failing, so leases, events and the other alarms may be late.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref SweepFunction}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref NotificationsTopic], []]

  SilentSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has not run for 15 minutes. Check its schedule, and whether Lambda throttles it.
      Namespace: !Sub furrow/${AWS::StackName}
      MetricName: Holds
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: !If [Notifies, [!Ref NotificationsTopic], []]

  # What furrow itself may do. Whoever reads a bucket may list it too: without that, S3 answers
  # 403 for a missing key, which cannot be told from a real refusal.

  TableReaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read furrow's records and write its logs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn

  TableWriterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Change furrow's records in transactions
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
          # Whoever changes a run announces it.
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/${EventBus}

  WorkerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What it takes to plan and apply, on Lambda or CodeBuild
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket
            Resource: [!GetAtt ArtifactsBucket.Arn, !GetAtt StateBucket.Arn]
          - Effect: Allow
            Action: s3:GetObject
            Resource: [!Sub "${ArtifactsBucket.Arn}/*", !Sub "${StateBucket.Arn}/*"]
          - Effect: Allow
            Action: s3:PutObject
            Resource: [!Sub "${StateBucket.Arn}/*", !Sub "${ArtifactsBucket.Arn}/_published/*"]
          - Effect: Allow
            Action: s3:DeleteObject
            Resource:
              - !Sub ${StateBucket.Arn}/plans/*
              - !Sub ${StateBucket.Arn}/staged/*
              - !Sub ${StateBucket.Arn}/tools/*
              - !Sub ${StateBucket.Arn}/run-tools/*
              - !Sub ${StateBucket.Arn}/preview-tools/*
              - !Sub ${StateBucket.Arn}/views/*/log-is-current
          - Effect: Allow
            Action: [ssm:GetParameter, ssm:GetParameters]
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/*
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt PlanQueue.Arn, !GetAtt ApplyQueue.Arn, !GetAtt SyncQueue.Arn]
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Ref WorkspaceRoles
          - !If
            - PublishesElsewhere
            - {Effect: Allow, Action: [s3:GetObject, s3:PutObject], Resource: !Ref PublishStateTargets}
            - !Ref AWS::NoValue
          # For a bucket there that has a key of its own.
          - !If
            - PublishesElsewhere
            - Effect: Allow
              Action: [kms:Decrypt, kms:GenerateDataKey]
              Resource: "*"
              Condition: {StringLike: {kms:ViaService: !Sub "s3.*.${AWS::URLSuffix}"}}
            - !Ref AWS::NoValue

  # These two stand apart from their roles, which would otherwise depend on each other in a circle.
  StartRunnersPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: start-runners
      Roles: [!Ref PlanRole, !Ref ApplyRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt RunnerFunction.Arn}
          - {Effect: Allow, Action: codebuild:StartBuild, Resource: !GetAtt BuildProject.Arn}
          - {Effect: Allow, Action: lambda:GetAccountSettings, Resource: "*"}

  ServeRunnersPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: serve-runners
      Roles: [!Ref BuildRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Resource: [!GetAtt PlanRole.Arn, !GetAtt ApplyRole.Arn]}
          - {Effect: Allow, Action: codebuild:BatchGetBuilds, Resource: !GetAtt BuildProject.Arn}

  NetworkPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      Description: Attach a worker to the VPC
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Lambda and CodeBuild check these against every resource.
          - Effect: Allow
            Action:
              - ec2:AssignPrivateIpAddresses
              - ec2:CreateNetworkInterface
              - ec2:DeleteNetworkInterface
              - ec2:DescribeDhcpOptions
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSecurityGroups
              - ec2:DescribeSubnets
              - ec2:DescribeVpcs
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # Only a function's own code calls with this key, and Lambda itself does not.
          - Effect: Deny
            Action: ec2:*
            Resource: "*"
            Condition: {"Null": {lambda:SourceFunctionArn: "false"}}

  RenderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
        - !If [InVpc, !Ref NetworkPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: render
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt UploadsQueue.Arn
              - Effect: Allow
                Action: s3:ListBucket
                Resource: [!GetAtt UploadsBucket.Arn, !GetAtt ArtifactsBucket.Arn]
              - Effect: Allow
                Action: [s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub "${UploadsBucket.Arn}/*"
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub "${ArtifactsBucket.Arn}/*/terraform-archive.zip"
                  - !Sub "${ArtifactsBucket.Arn}/*/deployment.yaml"
                  - !Sub "${ArtifactsBucket.Arn}/*/results.json"
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${StateBucket.Arn}/sealed/*"
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/git_host/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt PlanQueue.Arn

  SyncRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
        - !If [InVpc, !Ref NetworkPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: sync
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt SyncQueue.Arn
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt StateBucket.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "${StateBucket.Arn}/views/*"
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub "${ArtifactsBucket.Arn}/*/terraform-archive.zip"
                  - !Sub "${ArtifactsBucket.Arn}/*/deployment.yaml"
                  - !Sub "${ArtifactsBucket.Arn}/*/results.json"
                  - !Sub "${StateBucket.Arn}/sealed/*"
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/git_host/*
              - Effect: Allow
                Action: [ssm:GetParameters, ssm:DeleteParameter]
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/forge/*
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/webhook/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt PlanQueue.Arn, !GetAtt SyncQueue.Arn]

  # Strangers reach this function, so all that it can do is to have a repository looked at.
  GatewayRole:
    Type: AWS::IAM::Role
    Condition: IsPublic
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      Policies:
        - PolicyName: gateway
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [connections]}}
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition: {ForAllValues:StringLike: {dynamodb:LeadingKeys: ["due#*"]}}
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/webhook/*
              - {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt SyncQueue.Arn}
              - {Effect: Allow, Action: [logs:CreateLogStream, logs:PutLogEvents], Resource: !GetAtt Logs.Arn}

  PlanRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {AWS: !GetAtt BuildRole.Arn}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
        - !Ref WorkerPolicy
        - !If [InVpc, !Ref NetworkPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: plan
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt PlanQueue.Arn

  ApplyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {AWS: !GetAtt BuildRole.Arn}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
        - !Ref WorkerPolicy
        - !If [InVpc, !Ref NetworkPolicy, !Ref AWS::NoValue]
      Policies:
        - PolicyName: apply
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt ApplyQueue.Arn
              - Effect: Allow
                Action: [ssm:PutParameter, ssm:DeleteParameter]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/task/*

  # The broker's. Workspaces' roles trust it by this name, for the keys that a build gets.
  BuildRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
        - !Ref WorkerPolicy
      Policies:
        - PolicyName: build
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # For the versions of a state that an administrator prunes by name.
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "${StateBucket.Arn}/states/*/versions/*"
                  - !Sub "${StateBucket.Arn}/states/*/traces/*"
                  - !Sub "${StateBucket.Arn}/views/*/states/*"
              - Effect: Allow
                Action: [ssm:PutParameter, ssm:DeleteParameter]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/task/*

  # Any run's code can take these rights, on Lambda and in a build.
  RunnerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: codebuild.amazonaws.com}}
      ManagedPolicyArns: !If [InVpc, [!Ref NetworkPolicy], !Ref AWS::NoValue]
      Policies:
        - PolicyName: runner
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt BrokerFunction.Arn}
              - Effect: Allow
                Action: [logs:CreateLogGroup, logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RunnerLogs.Arn
              - {Effect: Allow, Action: ecr:GetAuthorizationToken, Resource: "*"}
              # A build pulls its image with this role, from that repository and no other.
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Sub
                  - arn:${AWS::Partition}:ecr:${AWS::Region}:*:repository/${Name}
                  - Name: !Select
                      - 0
                      - !Split
                        - ":"
                        - !Select
                          - 0
                          - !Split
                            - "@"
                            - !Select
                              - 1
                              - !Split [.com/, !Join [.com/, !Split [.com.cn/, !Ref RunnerImage]]]
              - !If
                - InVpc
                - Effect: Allow
                  Action: ec2:CreateNetworkInterfacePermission
                  Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
                  Condition: {StringEquals: {ec2:AuthorizedService: codebuild.amazonaws.com}}
                - !Ref AWS::NoValue

  DescribeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
      Policies:
        - PolicyName: describe
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt StateBucket.Arn
              # Only what was redacted before it was stored, and the names of cached tools.
              - Effect: Allow
                Action: s3:GetObject
                Resource: [!Sub "${StateBucket.Arn}/views/*", !Sub "${StateBucket.Arn}/tools/index/*"]

  ControlRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
      Policies:
        - PolicyName: control
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:ListBucket
                Resource: [!GetAtt ArtifactsBucket.Arn, !GetAtt StateBucket.Arn]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource:
                  - !Sub "${ArtifactsBucket.Arn}/*/terraform-archive.zip"
                  - !Sub "${ArtifactsBucket.Arn}/*/deployment.yaml"
                  - !Sub "${ArtifactsBucket.Arn}/*/results.json"
                  - !Sub "${StateBucket.Arn}/staged/*"
              - Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "${StateBucket.Arn}/states/*"
                  - !Sub "${StateBucket.Arn}/views/*/resources.json"
                  # A promoted release keeps its workspace's own sealed values.
                  - !Sub "${StateBucket.Arn}/sealed/*"
              - Effect: Allow
                Action: s3:PutObject
                Resource:
                  - !Sub "${StateBucket.Arn}/views/*/edits/*"
                  - !Sub "${StateBucket.Arn}/instances/*/specs/*"
                  - !Sub "${StateBucket.Arn}/sealed/*"
              # To store policies, and to judge a plan again when it is approved.
              - Effect: Allow
                Action: s3:GetObject
                Resource: [!Sub "${StateBucket.Arn}/policies/*", !Sub "${StateBucket.Arn}/views/*/plan-*.json"]
              - Effect: Allow
                Action: s3:PutObject
                Resource: [!Sub "${StateBucket.Arn}/policies/*", !Sub "${StateBucket.Arn}/views/*/policy-*.json"]
              # To prune and to purge. It cannot delete a version, so the buckets keep each for 30 days more.
              - Effect: Allow
                Action: s3:DeleteObject
                Resource: [!Sub "${ArtifactsBucket.Arn}/*", !Sub "${StateBucket.Arn}/*"]
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: [!Sub "${StateBucket.Arn}/tools/packages/*", !Sub "${StateBucket.Arn}/tools/index/pushed/*"]
              # It can read back only what tasks have made, which machines need.
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/task/*
              - Effect: Allow
                Action: [ssm:PutParameter, ssm:DeleteParameter]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt PlanQueue.Arn, !GetAtt ApplyQueue.Arn, !GetAtt SyncQueue.Arn]

  DoorPolicy:
    Type: AWS::IAM::Policy
    Condition: HasDoor
    Properties:
      PolicyName: door
      Roles: [!Ref ControlRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: [!Sub "${StateBucket.Arn}/views/*", !Sub "${StateBucket.Arn}/tools/index/*"]
          - Effect: Allow
            Action: ssm:GetParameters
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/sign_in/*
          - !If
            - HasClientSecret
            - Effect: Allow
              Action: ssm:GetParameters
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${OidcSecretParameter}
            - !Ref AWS::NoValue

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}
      ManagedPolicyArns:
        - !Ref TableReaderPolicy
        - !Ref TableWriterPolicy
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage]
                Resource:
                  - !GetAtt UploadsDeadLetters.Arn
                  - !GetAtt PlanDeadLetters.Arn
                  - !GetAtt ApplyDeadLetters.Arn
              - Effect: Allow
                Action: s3:ListBucket
                Resource: [!GetAtt ArtifactsBucket.Arn, !GetAtt StateBucket.Arn]
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub "${StateBucket.Arn}/views/*/resources.json"
              # Saved plans, and what `retention` frees. No state is among them.
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub "${StateBucket.Arn}/plans/*"
                  - !Sub "${StateBucket.Arn}/sealed/*"
                  - !Sub "${StateBucket.Arn}/views/*/runs/*"
                  - !Sub "${StateBucket.Arn}/views/*/edits/*"
                  - !Sub "${StateBucket.Arn}/states/*/debug/*"
                  - !Sub "${StateBucket.Arn}/states/*/files/*"
                  - !Sub "${StateBucket.Arn}/states/*/repairs/*"
                  - !Sub "${ArtifactsBucket.Arn}/*/terraform-archive.zip"
                  - !Sub "${ArtifactsBucket.Arn}/*/deployment.yaml"
                  - !Sub "${ArtifactsBucket.Arn}/*/results.json"
              - Effect: Allow
                Action: ssm:DeleteParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/furrow/${Table}/sign_in/*
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt PlanQueue.Arn, !GetAtt ApplyQueue.Arn, !GetAtt SyncQueue.Arn]

  # What people and pipelines may do. Each policy is complete by itself.

  ReaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read runs, logs, resources and outputs that are not sensitive
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt DescribeFunction.Arn
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/v1/*

  PreviewerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read, and make plans that can never be applied
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt DescribeFunction.Arn
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/stage-release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/publish-release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/preview
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel-preview
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/preview-rollout

  DeployerPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read, upload releases, submit runs and request instances, but not approve them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt DescribeFunction.Arn
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/stage-release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/publish-release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/preview
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel-preview
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/preview-rollout
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/submit
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/start-rollout
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/promote-release
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel-rollout
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/retry
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/retry-rollout
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/provision
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/label
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/destroy-instance
          - Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource: !Sub "${UploadsBucket.Arn}/*"
          - Effect: Allow
            Action: s3:GetObject
            Resource:
              - !Sub "${ArtifactsBucket.Arn}/*/terraform-archive.zip"
              - !Sub "${ArtifactsBucket.Arn}/*/deployment.yaml"
              - !Sub "${ArtifactsBucket.Arn}/*/results.json"
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt ArtifactsBucket.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt PlanQueue.Arn

  ApproverPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Read, and approve or decline plans
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt DescribeFunction.Arn
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/approve
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/approve-if-empty
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/abort
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/approve-rollout
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/cancel-rollout
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt ApplyQueue.Arn

  AdministratorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Everything, including settings, state and sensitive outputs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: lambda:InvokeFunction
            # `furrow doctor` asks the workers themselves.
            Resource: [!GetAtt DescribeFunction.Arn, !GetAtt PlanFunction.Arn, !GetAtt ApplyFunction.Arn]
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/v1/*
          - Effect: Allow
            Action: [s3:PutObject, s3:AbortMultipartUpload]
            Resource: !Sub "${UploadsBucket.Arn}/*"
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub "${ArtifactsBucket.Arn}/*"
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt ArtifactsBucket.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: [!GetAtt PlanQueue.Arn, !GetAtt ApplyQueue.Arn]

  MemberPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Call furrow, whose grants decide the rest
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${AWS::StackName}/*
          - Effect: Allow
            Action: execute-api:Invoke
            Resource:
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/GET/member/v1/*
              - !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/$default/POST/member/v1/*

Outputs:
  UploadsBucket:
    Description: Upload <workspace>/<release>.tar.gz here to have it planned
    Value: !Ref UploadsBucket
  ArtifactsBucket:
    Description: Rendered releases, with their manifests and results
    Value: !Ref ArtifactsBucket
  PlanQueueUrl:
    Description: Takes plan jobs
    Value: !Ref PlanQueue
  ApplyQueueUrl:
    Description: Takes apply and abort jobs
    Value: !Ref ApplyQueue
  ApiUrl:
    Description: The API that the command line uses
    Value: !GetAtt Api.ApiEndpoint
  GatewayUrl:
    Condition: IsPublic
    Description: Where forges deliver webhooks
    Value: !GetAtt GatewayApi.ApiEndpoint
  FrontDoorUrl:
    Condition: HasDoor
    Description: The dashboard, and the address for furrow login and for a cloud block
    Value: !If [HasDomain, !Sub "https://${FrontDoorDomain}", !GetAtt DoorApi.ApiEndpoint]
  FrontDoorApiId:
    Condition: HasDoor
    Description: The API to map FrontDoorDomain to
    Value: !Ref DoorApi
  DescribeFunction:
    Description: Answers queries when invoked directly
    Value: !Ref DescribeFunction
  PlanFunction:
    Description: Takes plan jobs, and starts their runners
    Value: !Ref PlanFunction
  ApplyFunction:
    Description: Takes approvals, and starts their runners
    Value: !Ref ApplyFunction
  PlanRoleArn:
    Description: A workspace's role must trust this role to be used in plans
    Value: !GetAtt PlanRole.Arn
  ApplyRoleArn:
    Description: A workspace's role must trust this role to be used in applies
    Value: !GetAtt ApplyRole.Arn
  BuildRoleArn:
    Description: A workspace's role must trust this role to be used on CodeBuild
    Value: !GetAtt BuildRole.Arn
  RunnerRoleArn:
    Description: The role that runs users' code. No other role may trust it
    Value: !GetAtt RunnerRole.Arn
  NotificationsTopicArn:
    Condition: Notifies
    Description: Subscribe to this for whatever needs a person
    Value: !Ref NotificationsTopic
  ReaderPolicyArn:
    Description: Managed policy for a reader
    Value: !Ref ReaderPolicy
  PreviewerPolicyArn:
    Description: Managed policy for a previewer
    Value: !Ref PreviewerPolicy
  DeployerPolicyArn:
    Description: Managed policy for a deployer
    Value: !Ref DeployerPolicy
  ApproverPolicyArn:
    Description: Managed policy for an approver
    Value: !Ref ApproverPolicy
  AdministratorPolicyArn:
    Description: Managed policy for an administrator
    Value: !Ref AdministratorPolicy
  MemberPolicyArn:
    Description: Managed policy for someone whose rights come from grants
    Value: !Ref MemberPolicy
