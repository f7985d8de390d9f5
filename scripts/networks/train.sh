#!/usr/bin/env bash
# Makes the runs of docs/networks.md, on the data that install-data.sh has put in a folder.
# usage: scripts/networks/train.sh FOLDER [RUN...]
#
# Each run leaves its checkpoints, weights and report in FOLDER. One that was stopped goes on
# from where it was, and one that has a report is not repeated.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
folder=$(realpath "${1:?usage: train.sh FOLDER [RUN...]}")
shift
(($# > 0)) || set -- cifar-2 gpt-1 gpt-2 gpt-3 gpt-cluster fashion cifar-10
go build -C "$root" -o "$folder/bin/" ./cmd/trainer ./examples/gpt ./examples/cnn
cd "$folder"

for run in "$@"; do
  case $run in
  cifar-*) # The number is the epochs.
    command=(bin/trainer --train cifar10.npz --model resnet20 --augment "flip,shift" --learning-rate 0.2
      --momentum 0.9 --weight-decay 0.0001 --schedule one-cycle --epochs "${run#cifar-}") ;;
  gpt-cluster)
    command=(bin/gpt launch --ps 1 --workers 2 --local-steps 10 --steps 20 --warmup-steps 5 --train tinyshakespeare.txt) ;;
  gpt-*) # The number is the seed.
    command=(bin/gpt --train tinyshakespeare.txt --seed "${run#gpt-}") ;;
  fashion)
    command=(bin/cnn --data-dir "${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}" --batch-norm --augment flip
      --optimizer adamw --learning-rate 0.005 --weight-decay 0.05 --schedule one-cycle --epochs 15) ;;
  *)
    echo "there is no run called $run" >&2
    exit 2
    ;;
  esac
  if [[ ! -f $run.json ]]; then
    "${command[@]}" --checkpoint-dir "$run.checkpoints" --save "$run.safetensors" --report "$run.json"
  fi
  echo "$run:"
  grep -E '"(test|validation)_(accuracy|loss)"' "$run.json"
  if [[ $run == cifar-* ]]; then
    bin/trainer eval --weights "$run.safetensors" --test cifar10.npz
  fi
done
