#!/bin/sh
# A git credential helper, for the hosts that have a folder beside this script. $1 counts the user's own settings.
[ "$2" = get ] || exit 0

request=$(cat)
field() { printf '%s\n' "$request" | sed -n "s/^$1=//p"; }
host=$(field host | tr '[:upper:]' '[:lower:]')
case $(field protocol) in
  https) port=443 ;;
  http) port=80 ;;
  *) host='' ;;
esac
case $host in
  '' | .* | *[!a-z0-9.:-]*) host=_none ;;
  *:*) port=${host##*:} host=${host%:*} ;;
esac

for folder in "${0%/*}/$host:$port" "${0%/*}/$host"; do
  [ -f "$folder/password" ] || continue
  [ -n "$(field username)" ] || cat "$folder/default_user"
  cat "$folder/password"
  exit
done
printf '%s\n' "$request" | GIT_CONFIG_COUNT=$1 git credential fill 2>/dev/null
