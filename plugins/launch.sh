#!/bin/sh
# Runs a host's hook script: launch.sh HOST [start|prompt] [hook options]
# It always exits 0, since a host takes 2 to mean "block the prompt". launch.ps1 does the same in PowerShell.
#
# uv builds the script's environment once, detached, and the script then leaves a record of it. While that record
# holds, this file starts no process but the interpreter that it names. See hosts/hooks/prepared.py.

case $0 in
  /* | ?:[/\\]*) here=${0%[/\\]*} ;;
  *) here=$PWD/$0 && here=${here%[/\\]*} ;;
esac
host=$1
shift
moment=
case ${1-} in start | prompt | build) moment=$1 && shift ;; esac

if [ -n "${CALLIMACHUS_HOME-}" ]; then folder=$CALLIMACHUS_HOME/cache
elif [ -n "${LOCALAPPDATA-}" ]; then folder=$LOCALAPPDATA/callimachus/Cache
elif [ -z "${XDG_CACHE_HOME-}" ] && [ -d "$HOME/Library/Caches" ]; then folder=$HOME/Library/Caches/callimachus
else folder=${XDG_CACHE_HOME:-$HOME/.cache}/callimachus
fi
case $folder in
  /* | ?:[/\\]* | \\\\*) ;;
  "~"/*) folder=$HOME${folder#?} ;;
  *) folder=$PWD/$folder ;;
esac

# Hosts with no plugin of their own share a script, and say who they are.
scripts=$here/$host
[ -d "$scripts" ] || scripts=$here/claude-code
# Each copy of the plugin has its own state, in a folder that repeats its path.
state=$folder/launch/${scripts#?:}
bytecode=
[ -w "$here/../shared/callimachus" ] || bytecode=$folder/launch/bytecode

# Answer the event and exit. It returns only if there is no record, or the record no longer holds.
answer() {
  [ -r "$state/record" ] && IFS= read -r python <"$state/record" || return
  "$python" -I -S ${bytecode:+"-Xpycache_prefix=$bytecode"} "$scripts/hook.py" \
    --prepared "$state/record" --for "$host" "$@" 2>/dev/null
  status=$?
  [ "$status" = 0 ] && exit 0
  tool rm -f "$state/record"
  [ "$status" = 76 ] || return
  tell cannot-start # Our code could not be loaded, and the event has been read.
  exit 0
}

# Run one of the system's own programs, which a short PATH may lack.
tool() { PATH=$PATH:/usr/bin:/bin command "$@" 2>/dev/null; }

is_newer_than_minutes() { [ -n "$(tool find "$2" -mmin "-$1")" ]; }

log() {
  (
    PATH=$PATH:/usr/bin:/bin
    umask 077
    mkdir -p "$folder" &&
      printf '%s\t%s\t%s\t%s\n' "$(date -u +%Y-%m-%dT%H:%M:%S.000Z)" "$host" "$1" "$(printf %s "$2" | tr '\n\t' '  ')" \
        >>"$folder/hooks.log"
  ) 2>/dev/null
}

# Once a day at most, print the reply in the folder $1, if it has one for this host at this moment.
tell() {
  case $moment in
    start) reply=$here/$1/$host.json ;;
    prompt) reply=$here/$1/$host.prompt.json ;;
    *) return ;;
  esac
  [ -r "$reply" ] || return
  case ${CALLIMACHUS_DISABLE-} in "" | 0 | [Ff]alse | FALSE | [Nn]o | NO) ;; *) return ;; esac
  (
    PATH=$PATH:/usr/bin:/bin
    umask 077
    marker=$folder/told-$1
    spare=${TMPDIR:-/tmp}/callimachus-$(printf %s "$folder" | cksum | tr -d ' \t')-told-$1
    [ -z "$(find "$marker" "$spare" -mmin -1440)" ] || exit
    mkdir -p "$folder" && touch "$marker" || { rm -f "$spare" && mkdir -p "${spare%/*}" && (set -C; true >"$spare"); }
    cat "$reply"
  ) 2>/dev/null
}

# Run the script under uv, which neither the user's project nor their choice of a Python for it may steer.
under_uv() (
  case ${UV_PYTHON-} in /*) PATH=$PATH:${UV_PYTHON%/*} ;; esac # It may be the only Python that will do.
  while read -r name; do unset "$name"; done <"$here/ignored-variables"
  [ -z "$bytecode" ] || export PYTHONPYCACHEPREFIX="$bytecode"
  uv_option=$1
  shift
  "$uv" run --quiet "$uv_option" --no-env-file --python ">=3.11" --project "$scripts" --script "$scripts/hook.py" "$@"
)

# `slow` tells the events that wait for the build that it will not be over in a moment.
build() {
  echo $$ >"$state/building"
  if ! under_uv --offline --prepare "$state/record"; then
    true >"$state/slow"
    if ! trouble=$(under_uv --reinstall --prepare "$state/record" 2>&1); then
      log "uv failed" "$trouble"
      true >"$state/failed"
    fi
  fi
  tool rm -f "$state/slow" "$state/building"
}

is_building() {
  [ -e "$state/building" ] || return
  builder=
  { read -r builder <"$state/building"; } 2>/dev/null
  [ -z "$builder" ] || kill -0 "$builder" 2>/dev/null
}

# Start a build unless one is running. It fails if the cache folder cannot be written.
start_build() {
  if [ -e "$state/building" ]; then
    is_building && is_newer_than_minutes 15 "$state/building" && return
    tool rm -f "$state/building" # Its process was killed, or is stuck.
  fi
  (umask 077 && tool mkdir -p "$state") || return
  if ! (set -C && echo $$ >"$state/building") 2>/dev/null; then
    tool sleep 0.05
    [ -s "$state/building" ] && return # Another event was quicker.
    tool rm -f "$state/building"
    return 1
  fi
  tool rm -f "$state/failed" "$state/slow"
  # A host waits for whatever holds its streams, and may kill our process group.
  (
    PATH=$PATH:/usr/bin:/bin
    exec </dev/null >/dev/null 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
    if command -v setsid; then setsid sh "$here/launch.sh" "$host" build &
    else set -m; sh "$here/launch.sh" "$host" build &
    fi
  )
}

# A start waits up to four seconds, even for a download, unless the user has been told of one. Anything else waits up
# to two, and not for a download.
wait_for_build() {
  patient= ticks=40
  [ "$moment" = start ] && ! is_newer_than_minutes 1440 "$folder/told-building" && patient=1 ticks=80
  while [ ! -e "$state/record" ] && is_building; do
    [ -e "$state/slow" ] && [ -z "$patient" ] && return
    ticks=$((ticks - 1))
    [ "$ticks" -ge 0 ] && tool sleep 0.05 && continue
    true >"$state/slow"
    return
  done
}

[ "$moment" = build ] || answer "$@"

# An editor started from the desktop has a short PATH. The installer notes where it found uv.
noted=
[ -r "$here/uv-path" ] && IFS= read -r noted <"$here/uv-path"
for uv in uv "$noted" "$HOME/.local/bin/uv" "$HOME/.cargo/bin/uv" /opt/homebrew/bin/uv ""; do
  [ -n "$uv" ] && command -v "$uv" >/dev/null 2>&1 && break
done

if [ -z "$uv" ]; then
  log "no uv" "uv is not installed"
  tell no-uv
elif [ "$moment" = build ]; then
  build
elif [ "$moment" != start ] && is_newer_than_minutes 5 "$state/failed"; then
  : # A build that has just failed is not tried again at every event.
elif start_build; then
  wait_for_build
  answer --within 4 "$@"
  if is_building; then tell building; else tell cannot-start; fi
else
  # With nowhere to keep a record, the hook must still run: it tells the user what is wrong with the disk.
  under_uv --offline --for "$host" "$@" 2>/dev/null || tell cannot-start
fi
exit 0
