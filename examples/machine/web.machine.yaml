# yaml-language-server: $schema=../../schemas/machine.schema.json
#
# A Debian machine that serves one page.
#
#   furrow machine apply web.machine.yaml --dry-run
#   furrow machine cloud-init web.machine.yaml
tasks:
  - kind: package
    name: busybox

  - kind: file
    name: /srv/hello
    type: directory
    mode: 0750
    group: www-data

  - kind: file
    name: /srv/hello/index.html
    contents: |
      <h1>Hello from furrow</h1>

  # The service is restarted when this file is newer than its start.
  - kind: file
    name: settings
    path: /etc/default/hello
    mode: 0600
    contents: |
      PORT=8080

  - kind: service
    name: hello
    definition: |
      [Unit]
      Description=One page

      [Service]
      User=www-data
      EnvironmentFile=/etc/default/hello
      ExecStart=/bin/busybox httpd -f -p ${PORT} -h /srv/hello

      [Install]
      WantedBy=multi-user.target
