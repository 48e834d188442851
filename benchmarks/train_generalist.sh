#!/bin/sh
# Trains zoo:generalist, from the root of a checkout: sh benchmarks/train_generalist.sh [FOLDER]
# The result is FOLDER/pupil. docs/generalist.md explains the stages.
set -eu
out=${1:-runs/generalist}
battles=benchmarks/battles

stage() {
    name=$1
    file=$2
    shift 2
    ptmc train --algo mappo --env "$battles/$file.toml" --seed 0 --out "$out/$name" \
        --network units --layer-norm --width 64 --unit-width 32 "$@"
}

# The all-rounder grows from small teams to large ones.
stage tiny tiny --steps 400000 --no-compass --lr 0.003 --gae-lambda 0.9
stage small mixed --steps 4000000 --init "$out/tiny" --least-entropy 0.4 --lr 0.003 --lr-decay 0.8
stage all-rounder mixed --steps 4000000 --init "$out/small" --least-entropy 0.4 --lr 0.002 --epochs 2 \
    --env-arg max_allies=14 --env-arg max_enemies=24 --env-arg like_stock=0.85

# Each specialist learns one kind of battle. They do not depend on each other or on the all-rounder.
specialist() {
    stage "$1" "$@" --compass --epochs 3 --minibatches 6 --max-grad-norm 1 --gae-lambda 0.85 --entropy 0.001
}
specialist marines --steps 2500000 --lr 0.004
specialist marines-hard --steps 2000000 --lr 0.003 --least-entropy 0.3 --init "$out/marines"
specialist terran --steps 1500000 --lr 0.004
specialist protoss --steps 1500000 --lr 0.004
specialist protoss-hard --steps 1500000 --lr 0.003 --least-entropy 0.3 --init "$out/protoss"
specialist swarm --steps 1000000 --lr 0.004

python -m benchmarks.distil --steps 4000000 --width 128 --unit-width 48 --out "$out/pupil" \
    --course "$out/marines-hard" $battles/marines.toml \
    --course "$out/terran" $battles/terran.toml \
    --course "$out/protoss-hard" $battles/protoss.toml \
    --course "$out/swarm" $battles/swarm.toml \
    --course "$out/all-rounder" $battles/smacv2.toml \
    --course "$out/all-rounder" $battles/kiting.toml \
    --course "$out/all-rounder" $battles/leftovers.toml \
    --course "$out/all-rounder" $battles/mixed.toml
