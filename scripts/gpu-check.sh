#!/usr/bin/env bash
# The check.sh of the GPU bundle. It runs each part of check-part.sh, whatever became of the parts
# before it, keeps a log of each, and ends with a report. It exits 1 if any failed or ran out of time.
# usage: check.sh [PART...]
#
# LOGS           the folder for the logs and the report (default: a new one beside this script)
# TOTAL_SECONDS  the time for all the parts together (default: 570)
# PART_SECONDS   the time after which a part is stopped, and fails
# PYTHON         the Python that has PyTorch, which is then timed and lends its cuBLAS (default: python3)
# PORT           the port of the ps (default: 22333)
# STEPS          shortens the training runs, which then are not scored
#
# If you name parts or set PART_SECONDS, there is no default total, and a part has 1800 s by default.
set -euo pipefail
bundle=$(cd "$(dirname "$0")" && pwd)
# The most important parts come first, since the time may run out.
parts=(device nvidia-smi kernels doctor golden cublas cluster accuracy same-bits memcheck benchmark racecheck synccheck engine)

for part in "$@"; do
  if [[ " ${parts[*]} " != *" $part "* ]]; then
    echo "there is no part named $part: choose among ${parts[*]}" >&2
    exit 2
  fi
done
# The part "device" always runs, because it names the card.
chosen=" device ${*:-${parts[*]}} "
for part in "${parts[@]}"; do
  if [[ $chosen == *" $part "* ]]; then last_part=$part; fi
done

for name in TOTAL_SECONDS PART_SECONDS; do
  if [[ ! ${!name:-0} =~ ^(0|[1-9][0-9]*)$ ]]; then
    echo "$name must be a whole number of seconds, and is ${!name}" >&2
    exit 2
  fi
done
# A limit of 0 is no limit.
if [ $# -eq 0 ] && [ -z "${PART_SECONDS:-}" ]; then
  total_limit=${TOTAL_SECONDS:-570}
  part_limit=0
else
  total_limit=${TOTAL_SECONDS:-0}
  part_limit=${PART_SECONDS:-1800}
fi

LOGS=$(realpath -m "${LOGS:-$bundle/logs/$(date +%Y%m%d-%H%M%S)}")
mkdir -p "$LOGS"
WORK=$(mktemp -d)
PROGRAMS=$bundle
if [ ! -w "$bundle" ]; then PROGRAMS=$WORK; fi
# The parts run in the bundle's folder, so a relative path would lead elsewhere.
if [[ ${PYTHON:-} == */* ]]; then PYTHON=$(realpath -m --no-symlinks "$PYTHON"); fi
export LOGS WORK PROGRAMS

running=
clean_up() {
  if [ -n "$running" ]; then kill "$running"; fi
  rm -rf "$WORK"
}
trap clean_up EXIT

"$bundle/gpu-tool" unpack "$bundle" "$PROGRAMS"
if path=$(timeout 20 "${PYTHON:-python3}" "$bundle/gpu_libraries.py"); then
  export LD_LIBRARY_PATH=$path
else
  echo "PyTorch's cuBLAS was not looked for: set PYTHON to a Python that works"
fi

summary=$LOGS/summary.txt
ran=()
times=()
failed=()
unfinished=()
skipped=()
: >"$summary"

# record VERDICT PART [REASON]
record() {
  printf '%-8s %s%s\n' "$1" "$2" "${3:+: $3}" | tee -a "$summary"
  case $1 in
    FAILED) failed+=("$2") ;;
    UNDONE) unfinished+=("$2") ;;
    skipped) skipped+=("$2") ;;
  esac
}

# share_of_total PART prints how much of the total a part may take. One that hangs must leave time for the others.
share_of_total() {
  local left=$((total_limit - SECONDS)) share=$(((total_limit + 3) / 4))
  if [ "$1" = benchmark ]; then share=$((2 * share)); fi
  if [ "$1" = "$last_part" ] || [ "$left" -lt "$share" ]; then share=$left; fi
  echo "$share"
}

run_part() {
  local part=$1 log=$LOGS/$1.log status=0 limit=$part_limit when_late=FAILED share started=$SECONDS
  if [ "$total_limit" -gt 0 ]; then
    share=$(share_of_total "$part")
    if [ "$share" -le 0 ]; then
      record UNDONE "$part" "no time was left; run check.sh $part"
      return
    fi
    if [ "$limit" -eq 0 ] || [ "$share" -lt "$limit" ]; then
      limit=$share
      when_late=UNDONE
    fi
  fi

  echo "== $part"
  ran+=("$part")
  # timeout ends the part's children too. It runs in the background so that Ctrl-C is handled at once.
  timeout --kill-after=10 "$limit" "$bundle/check-part.sh" "$part" >"$log" 2>&1 &
  running=$!
  wait "$running" || status=$?
  running=
  times+=("$part $((SECONDS - started)),")
  case $status in
    0) record passed "$part" ;;
    77) record skipped "$part" "$(tail -n 1 "$log")" ;;
    124)
      # A part that met a fault has failed, whatever the rest of it would have found.
      if grep -Eq '^ *--- FAIL|ERROR SUMMARY: [1-9]|RACECHECK SUMMARY: [1-9]' "$log"; then when_late=FAILED; fi
      record "$when_late" "$part" "it did not end in $limit s; see $log"
      ;;
    *)
      tail -n 20 "$log"
      record FAILED "$part" "see $log"
      ;;
  esac
  # Name the Go tests of this part that failed or were skipped.
  sed -n -e 's/^--- FAIL: \([^ ]*\).*/           failed \1/p' \
    -e 's/^ *--- SKIP: \([^ ]*\).*/           skipped \1/p' "$log" | tee -a "$summary"
}

did_run() { [[ " ${ran[*]} " == *" $1 "* ]]; }

# The lines of tests that passed would only hide what matters.
essentials() { grep -Ev '^ *(=== |--- PASS|PASS$)' "$LOGS/$1.log" | cut -c 1-200 || true; }

# excerpt PART prints the start of a part's log, where the first fault is, and its end.
excerpt() {
  essentials "$1" | awk '
    NR <= 30 { print; next }
    { line[NR] = $0 }
    END { for (i = 31; i <= NR; i++) if (i > NR - 15) print line[i]; else if (i == 31) print "..." }'
}

# quote TITLE copies its input into a block of Markdown.
quote() {
  printf '\n### %s\n\n' "$1"
  sed 's/^/    /'
}

write_report() {
  local part
  echo "## trainer's check of a card"
  if [[ $card == *"not a GPU"* ]]; then
    printf '\n%s\n' "**This is no GPU, but the stand-in driver.** Nothing below shows how a card behaves, or how fast it is."
  fi
  if did_run device; then essentials device | quote "The machine"; fi
  if did_run nvidia-smi; then head -n 12 "$LOGS/nvidia-smi.log" | quote "nvidia-smi"; fi
  if did_run benchmark; then
    printf '\n### The benchmark\n\n'
    cat "$LOGS/benchmark.log"
  fi
  for part in "${failed[@]}" "${unfinished[@]}"; do
    if did_run "$part" && [ "$part" != benchmark ]; then excerpt "$part" | quote "The log of $part"; fi
  done
  echo "${times[*]} $SECONDS in all" | quote "The seconds that this check took"
  quote "Summary" <"$summary"
}

for part in "${parts[@]}"; do
  if [[ $chosen == *" $part "* ]]; then
    run_part "$part"
  else
    record skipped "$part" "it was not asked for"
  fi
done

card=
if did_run device; then card=$(sed -n 's/.* device: //p' "$LOGS/device.log"); fi
if [ ${#failed[@]} -gt 0 ]; then
  verdict="FAILED on ${card:-no device}: ${failed[*]}"
elif [ ${#unfinished[@]} -gt 0 ]; then
  verdict="INCOMPLETE on ${card:-no device}"
else
  verdict="passed on $card"
fi
if [ ${#unfinished[@]} -gt 0 ]; then verdict+="; out of time: ${unfinished[*]}"; fi
if [ ${#skipped[@]} -gt 0 ]; then verdict+="; skipped: ${skipped[*]}"; fi
echo "$verdict" >>"$summary"

write_report >"$LOGS/report.md"
if did_run benchmark; then
  printf '\n== the benchmark\n'
  cat "$LOGS/benchmark.log"
fi
printf '\n== summary, with the logs in %s, and report.md there to paste into a bug\n' "$LOGS"
cat "$summary"
[ ${#failed[@]} -eq 0 ] && [ ${#unfinished[@]} -eq 0 ]
