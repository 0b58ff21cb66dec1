# yaml-language-server: $schema=../../schemas/tasks.schema.json
tasks:
  - {kind: vpc, name: web, cidr: 10.20.0.0/16, enable_dns_hostnames: true}
  - {kind: internet_gateway, name: web, vpc: web}

  - kind: load_balancer
    name: web
    subnets: {hcl: aws_subnet.public.id}
    security_groups: {hcl: aws_security_group.web.id}
    listeners: {443: 8443}
  - {kind: load_balancer_health_check, name: web, load_balancer: web, target: "TCP:8443"}

  - {kind: dns_zone, name: web.example}
  - {kind: dns_name, name: www, zone: web.example, load_balancer: web}

  - {kind: iam_instance_profile, name: web}
  - {kind: secret, name: session_key}
  - {kind: keypair, name: www, subject: cn=www, type: server, alternate_names: [www.web.example]}
