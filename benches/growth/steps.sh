# What the `$` lines of a workload can use. Each process ends by itself within two minutes.
set -eu
PATH="$PATH:/usr/sbin:/usr/local/sbin"
TIMEFORMAT='%3U %3S'
trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT

hill() { timeout -k 5 120 "$HILL" "$@"; }

# Counts a command's CPU time, and leaves what it prints in `out`.
timed() { { time "$@" > out 2>&1; } 2>> seconds; }

# `want COUNT PATTERN`: the timed command printed the pattern at least this often.
want() { [ "$(grep -oE -- "$2" out | wc -l)" -ge "$1" ] || { echo "wanted $1 of $2" >&2; false; }; }

soon() {
    for _ in {1..3000}; do "$@" > /dev/null 2>&1 && return; sleep 0.02; done
    "$@"
}

# Starts a server that listens on $PORT.
server() {
    timeout 120 "$@" > /dev/null 2>&1 &
    soon bash -c ": > /dev/tcp/127.0.0.1/$PORT"
}

# Runs p.hill until it has logged `ready`.
live() {
    "$HILL" run p.hill --state state --for 2min > trace 2>&1 &
    live=$!
    soon grep -qw ready trace
}

# As `timed`, and counts the live program's time too. That comes in ticks, so the command is
# made five times, and the mean is taken.
asked() {
    ticks() { awk '{ print $14 + $15 }' "/proc/$live/stat"; }
    local before
    before=$(ticks)
    for _ in {1..5}; do timed "$@"; done
    awk -v ticks=$(($(ticks) - before)) -v hertz="$(getconf CLK_TCK)" \
        '{ sum += $1 + $2 } END { printf "%f\n", (sum + ticks / hertz) / 5 > "seconds" }' seconds
}

# Runs the action `work` of p.hill live.
call() { hill run p.hill --state state --json --call 'work()'; }

# shellcheck source=/dev/null
. ./steps
