package main

plan(type, change) := {"resource_changes": [{
	"address": sprintf("%s.a", [type]),
	"mode": "managed",
	"type": type,
	"change": object.union({"actions": ["create"]}, change),
}]}

group(rule) := plan("aws_security_group", {"after": {"ingress": [rule]}})

ssh := {"from_port": 22, "to_port": 22, "protocol": "tcp", "cidr_blocks": ["0.0.0.0/0"]}

test_replacing_a_database_needs_a_review if {
	count(review_stateful) == 1 with input as plan("aws_db_instance", {"actions": ["delete", "create"]})
}

test_updating_a_database_needs_none if {
	count(review_stateful) == 0 with input as plan("aws_db_instance", {"actions": ["update"]})
}

test_each_missing_tag_is_denied if {
	count(deny_tags) == 2 with input as plan("aws_vpc", {"after": {"tags": null}})
}

test_an_empty_tag_is_missing if {
	tags := {"owner": "", "environment": "prod"}
	deny_tags == {"aws_vpc.a lacks the tag owner"} with input as plan("aws_vpc", {"after": {"tags": tags}})
}

test_default_and_unknown_tags_count if {
	change := {"after": {"tags": {}, "tags_all": {"owner": "net"}}, "after_unknown": {"tags": {"environment": true}}}
	count(deny_tags) == 0 with input as plan("aws_vpc", change)
}

test_a_type_without_tags_needs_none if {
	count(deny_tags) == 0 with input as plan("aws_route", {"after": {"gateway_id": "a"}})
}

test_sensitive_tags_need_a_review if {
	count(review_tags) == 1 with input as plan("aws_vpc", {"after": {"tags": masked}})
}

test_open_ssh_is_denied if {
	count(deny_ingress) == 1 with input as group(ssh)
}

test_open_https_and_private_ssh_pass if {
	count(deny_ingress) == 0 with input as group(object.union(ssh, {"from_port": 443, "to_port": 443}))
	count(deny_ingress) == 0 with input as group(object.union(ssh, {"cidr_blocks": ["10.0.0.0/8"]}))
}

test_all_protocols_are_denied_whatever_the_ports if {
	rule := {"from_port": 443, "to_port": 443, "ip_protocol": "-1", "cidr_ipv6": "::/0"}
	count(deny_ingress) == 1 with input as plan("aws_vpc_security_group_ingress_rule", {"after": rule})
}

test_egress_passes if {
	count(deny_ingress) == 0 with input as plan("aws_security_group_rule", {"after": object.union(ssh, {"type": "egress"})})
}

test_a_hidden_source_needs_a_review if {
	count(review_ingress) == 1 with input as plan("aws_security_group", {"after": {"ingress": masked}})
	change := {"after": {"type": "ingress"}, "after_unknown": {"cidr_blocks": true}}
	count(review_ingress) == 1 with input as plan("aws_security_group_rule", change)
}

test_too_many_changes_are_denied if {
	count(deny_size) == 1 with input as plan("aws_vpc", {}) with data.settings.most_changes as 0
	count(deny_size) == 0 with input as plan("aws_vpc", {"actions": ["no-op"]}) with data.settings.most_changes as 0
}
