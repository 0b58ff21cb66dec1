#!/bin/sh
# Stands in for ssh. Git's last two arguments are always [user@]host and the remote command.
port=22 destination='' last=''
for argument; do
  [ "$last" != -p ] || port=$argument
  destination=$last last=$argument
done
host=$(printf %s "${destination##*@}" | tr '[:upper:]' '[:lower:]')
case $host:$port in
  :* | .* | *[!a-z0-9.:-]*) host=- ;;
esac

folder=${0%/*}/$host:$port
[ -f "$folder/key" ] || folder=${0%/*}/$host
if [ -f "$folder/key" ]; then
  # Relative names, because ssh reads spaces and % in a path as syntax.
  cd "$folder" || exit
  if [ -s pinned ]; then
    set -- -o StrictHostKeyChecking=yes -o UserKnownHostsFile=pinned -o GlobalKnownHostsFile=/dev/null "$@"
  else
    set -- -o StrictHostKeyChecking=accept-new -o 'UserKnownHostsFile=seen ~/.ssh/known_hosts' "$@"
  fi
  exec ssh -i key -o IdentitiesOnly=yes -o BatchMode=yes -o UpdateHostKeys=no -o ControlPath=none \
    -o LogLevel=ERROR "$@"
fi

# Any other host gets what git would have run, in git's order, but with nobody to answer a question.
export SSH_ASKPASS=false SSH_ASKPASS_REQUIRE=force
own=${FURROW_GIT_OWN_SSH:-$(git config core.sshCommand)}
[ -z "$own" ] || exec sh -c "$own \"\$@\"" ssh "$@"
[ -z "$GIT_SSH" ] || exec "$GIT_SSH" "$@"
exec ssh -o BatchMode=yes "$@"
