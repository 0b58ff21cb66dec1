# No AWS security group lets the whole internet in, except on the public ports.
package main

deny_ingress contains message if {
	some rule in private_ingress
	some source in rule.sources
	endswith(source, "/0")
	message := sprintf("%s lets %s in on other ports than %v", [rule.address, source, data.settings.public_ports])
}

# A sensitive or unknown source might be the whole internet.
review_ingress contains message if {
	some rule in private_ingress
	masked in rule.sources
	message := sprintf("a source of %s is sensitive or not known yet, so it cannot be checked", [rule.address])
}

private_ingress contains {"address": resource.address, "sources": sources(rule.known, rule.unknown)} if {
	some resource in written
	some rule in ingress_rules(resource)
	not is_public(rule.known)
}

ingress_rules(resource) := [{"known": known, "unknown": unknown} |
	some position, known in resource.change.after.ingress
	unknown := object.get(resource.change, ["after_unknown", "ingress", position], {})
] if {
	resource.type in {"aws_security_group", "aws_default_security_group"}
	is_array(resource.change.after.ingress)
}

# One sensitive value in a set of blocks hides the whole set.
ingress_rules(resource) := [{"known": {"cidr_ipv4": masked}, "unknown": {}}] if {
	resource.type in {"aws_security_group", "aws_default_security_group"}
	resource.change.after.ingress == masked
}

ingress_rules(resource) := [{"known": resource.change.after, "unknown": unknown}] if {
	is_single_rule(resource)
	unknown := object.get(resource.change, "after_unknown", {})
}

is_single_rule(resource) if resource.type == "aws_vpc_security_group_ingress_rule"

is_single_rule(resource) if {
	resource.type == "aws_security_group_rule"
	resource.change.after.type != "egress"
}

source_fields := ["cidr_blocks", "ipv6_cidr_blocks", "cidr_ipv4", "cidr_ipv6"]

sources(known, unknown) := given | hidden if {
	given := {source |
		some field in source_fields
		walk(known[field], [_, source])
		is_string(source)
	}
	hidden := {masked |
		some field in source_fields
		walk(unknown[field], [_, mark])
		mark == true
	}
}

is_public(rule) if {
	rule.from_port == rule.to_port
	rule.from_port in data.settings.public_ports
	object.get(rule, "protocol", object.get(rule, "ip_protocol", "")) in {"tcp", "udp", "6", "17"}
}
