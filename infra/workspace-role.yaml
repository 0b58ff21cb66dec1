AWSTemplateFormatVersion: "2010-09-09"
Description: A role that furrow's workers assume to manage resources in this account

Parameters:
  RoleName:
    Type: String
    Default: furrow
    Description: Deploy this template again under another name for a weaker plan_role.
  TrustedRoleArns:
    Type: CommaDelimitedList
    Description: >-
      Outputs of the furrow stack. BuildRoleArn always; PlanRoleArn if this role plans;
      ApplyRoleArn if it applies.
  PolicyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Managed policies that say what the configuration may do. Empty grants nothing.

Conditions:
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

Outputs:
  RoleArn:
    Description: The value for a workspace's role, plan_role or allowed_roles
    Value: !GetAtt Role.Arn
