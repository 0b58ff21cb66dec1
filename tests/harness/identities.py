"""IAM users on the emulator, for acting with fewer rights than its root."""

import json
import uuid


def user(iam, policy_arns, documents=()):
    """The keys of a new user, as environment variables."""
    name = f"user-{uuid.uuid4().hex[:8]}"
    iam.create_user(UserName=name)
    for arn in policy_arns:
        iam.attach_user_policy(UserName=name, PolicyArn=arn)
    for index, document in enumerate(documents):
        iam.put_user_policy(
            UserName=name, PolicyName=f"inline-{index}", PolicyDocument=json.dumps(document)
        )
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
    }


def like_role(iam, role):
    """A user with a role's policies, because only AWS's own services may assume furrow's roles."""
    attached = iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]
    documents = [
        iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
        for name in iam.list_role_policies(RoleName=role)["PolicyNames"]
    ]
    return user(iam, [policy["PolicyArn"] for policy in attached], documents)
