#!/bin/sh
# A git credential helper. It answers only for a host that has a folder beside this script.
[ "$1" = get ] || exit 0

protocol='' host='' user=''
while IFS= read -r line; do
  case $line in
    protocol=*) protocol=${line#*=} ;;
    host=*) host=$(printf %s "${line#*=}" | tr '[:upper:]' '[:lower:]') ;;
    username=*) user=${line#*=} ;;
  esac
done
case $protocol in
  https) port=443 ;;
  http) port=80 ;;
  *) exit 0 ;;
esac
case $host in
  '' | .* | *[!a-z0-9.:-]*) exit 0 ;;
  *:*) port=${host##*:} host=${host%:*} ;;
esac

folder=${0%/*}/$host:$port
[ -f "$folder/password" ] || folder=${0%/*}/$host
[ -f "$folder/password" ] || exit 0
[ -n "$user" ] || cat "$folder/default_user"
cat "$folder/password"
