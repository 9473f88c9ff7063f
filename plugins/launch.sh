#!/bin/sh
# Runs a host's hook script: launch.sh HOST [start] [hook options]
# It always exits 0, since a host takes 2 to mean "block the prompt" and uv exits 2 for its own faults.

here=${0%[/\\]*}
host=$1
shift
[ "${1-}" = start ] && starting=1 && shift

if [ -n "${CALLIMACHUS_HOME-}" ]; then folder=$CALLIMACHUS_HOME/cache
elif [ -n "${LOCALAPPDATA-}" ]; then folder=$LOCALAPPDATA/callimachus/Cache
elif [ -z "${XDG_CACHE_HOME-}" ] && [ -d "$HOME/Library/Caches" ]; then folder=$HOME/Library/Caches/callimachus
else folder=${XDG_CACHE_HOME:-$HOME/.cache}/callimachus
fi

log() {
  (
    PATH=$PATH:/usr/bin:/bin
    umask 077
    mkdir -p "$folder" &&
      printf '%s\t%s\t%s\t%s\n' "$(date -u +%Y-%m-%dT%H:%M:%S.000Z)" "$host" "$1" "$(printf %s "$2" | tr '\n\t' '  ')" \
        >>"$folder/hooks.log"
  ) 2>/dev/null
}

# At a start, and once a day at most, print the reply in the folder $1, which is in the form that this host reads.
tell() {
  [ -n "${starting-}" ] && [ -r "$here/$1/$host.json" ] || return
  case ${CALLIMACHUS_DISABLE-} in "" | 0 | [Ff]alse | FALSE | [Nn]o | NO) ;; *) return ;; esac
  (
    PATH=$PATH:/usr/bin:/bin
    umask 077
    marker=$folder/told-$1
    spare=${TMPDIR:-/tmp}/callimachus-$(printf %s "$folder" | cksum | tr -d ' \t')-told-$1
    [ -z "$(find "$marker" "$spare" -mmin -1440)" ] || exit
    mkdir -p "$folder" && touch "$marker" || { rm -f "$spare" && mkdir -p "${spare%/*}" && (set -C; true >"$spare"); }
    cat "$here/$1/$host.json"
  ) 2>/dev/null
}

# An editor started from the desktop has a short PATH. The installer notes where it found uv.
noted=
[ -r "$here/uv-path" ] && IFS= read -r noted <"$here/uv-path"
for uv in uv "$noted" "$HOME/.local/bin/uv" "$HOME/.cargo/bin/uv" /opt/homebrew/bin/uv ""; do
  [ -n "$uv" ] && command -v "$uv" >/dev/null 2>&1 && break
done

if [ -z "$uv" ]; then
  log "no uv" "uv is not installed"
  tell no-uv
  exit 0
fi

# Hosts with no plugin of their own share a script, and say who they are.
script=$here/$host/hook.py
[ -d "$here/$host" ] || script=$here/claude-code/hook.py
# The reply goes to the host by way of descriptor 3, while what uv complains of is caught for the log.
if { trouble=$("$uv" run --quiet --script "$script" --for "$host" "$@" 2>&1 >&3 3>&-); } 3>&1; then
  case $trouble in *"callimachus cannot load"*) tell cannot-start ;; esac
else
  log "uv failed" "$trouble"
  tell cannot-start
fi
exit 0
