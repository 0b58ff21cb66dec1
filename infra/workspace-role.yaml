AWSTemplateFormatVersion: "2010-09-09"
Description: The roles that furrow assumes to apply and to plan in this account

Parameters:
  RoleName:
    Type: String
    Default: furrow
    MaxLength: 54
    Description: The role for plans gets this name with -for-plans.
  TrustedRoleArns:
    Type: CommaDelimitedList
    Description: The furrow stack's PlanRoleArn, ApplyRoleArn and BuildRoleArn. Never its RunnerRoleArn.
  PolicyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Managed policies that say what the configuration may do. Empty grants nothing.
  PlanPolicyArns:
    Type: String
    Default: ""
    Description: Managed policies for plans, comma-separated. Empty gives the part of PolicyArns that only reads.

Conditions:
  HasPlanPolicies: !Not [!Equals [!Ref PlanPolicyArns, ""]]
  HasPolicies: !Not [!Equals [!Join ["", !Ref PolicyArns], ""]]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref RoleName
      ManagedPolicyArns: !If [HasPolicies, !Ref PolicyArns, !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Ref TrustedRoleArns}

  RoleForPlans:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Sub ${RoleName}-for-plans
      ManagedPolicyArns: !If
        - HasPlanPolicies
        - !Split [",", !Ref PlanPolicyArns]
        - !If [HasPolicies, !Ref PolicyArns, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasPlanPolicies
        - !Ref AWS::NoValue
        - !Sub arn:${AWS::Partition}:iam::aws:policy/ReadOnlyAccess
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Ref TrustedRoleArns}

Outputs:
  RoleArn:
    Description: The value for a workspace's role or allowed_roles
    Value: !GetAtt Role.Arn
  RoleForPlansArn:
    Description: The value for a workspace's plan_role
    Value: !GetAtt RoleForPlans.Arn
